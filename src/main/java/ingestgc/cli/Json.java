package ingestgc.cli;

import ingestgc.run.Failure;
import ingestgc.run.Report;
import java.io.StringWriter;
import java.io.Writer;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.StreamWriteFeature;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.json.JsonWriteFeature;

/** Results for programs: one JSON object on one line, in ASCII. It is streamed, so a list can be any size. */
final class Json implements AutoCloseable {
    private static final JsonFactory FACTORY = JsonFactory.builder()
            .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
            .disable(StreamWriteFeature.AUTO_CLOSE_TARGET)
            .build();

    private final JsonGenerator generator;

    Json(Writer writer) {
        generator = FACTORY.createGenerator(ObjectWriteContext.empty(), writer).writeStartObject();
    }

    /** An object from names and values by turns, in that order. */
    static Map<String, Object> object(Object... namesAndValues) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            object.put((String) namesAndValues[i], namesAndValues[i + 1]);
        }
        return object;
    }

    static String text(Map<String, Object> object) {
        StringWriter text = new StringWriter();
        try (Json json = new Json(text)) {
            json.fields(object);
        }
        return text.toString();
    }

    /** A run, as both {@code sweep} and {@code status} show it. */
    static Map<String, Object> of(Report report) {
        return object(
                "dryRun", report.dryRun(),
                "stop", report.stop().label(),
                "eligible", report.jobs().eligible(),
                "deleted", report.jobs().deleted(),
                "skipped", report.jobs().skipped(),
                "failed", report.jobs().failed(),
                "sweepMillis", report.sweepTime().toMillis(),
                "webhooks",
                        object(
                                "queued", report.jobs().queued(),
                                "delivered", report.delivered(),
                                "pending", report.backlog().pending(),
                                "parked", report.backlog().parked()),
                "runId", report.id(),
                "error", report.failure().map(Failure::message).map(Output::printable));
    }

    /** Opens a list, which takes the values that follow until the next fields. */
    void list(String name) {
        generator.writeArrayPropertyStart(name);
    }

    void fields(Map<?, ?> fields) {
        if (generator.streamWriteContext().inArray()) {
            generator.writeEndArray();
        }
        fields.forEach((name, value) -> {
            generator.writeName(String.valueOf(name));
            value(value);
        });
    }

    void value(@Nullable Object value) {
        if (value instanceof Map<?, ?> object) {
            generator.writeStartObject();
            fields(object);
            generator.writeEndObject();
        } else if (value instanceof Stream<?> items) {
            generator.writeStartArray();
            items.forEachOrdered(this::value);
            generator.writeEndArray();
        } else if (value instanceof Optional<?> optional) {
            value(optional.orElse(null));
        } else if (value instanceof Number || value instanceof Boolean || value == null) {
            generator.writeRawValue(String.valueOf(value));
        } else {
            generator.writeString(value instanceof Instant instant ? Output.time(instant) : value.toString());
        }
    }

    @Override
    public void close() {
        generator.writeEndObject().writeRaw('\n').close();
    }
}
