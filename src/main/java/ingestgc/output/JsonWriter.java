package ingestgc.output;

import ingestgc.output.ResultWriter.Rows;
import ingestgc.run.Failure;
import ingestgc.time.Durations;
import java.io.PrintWriter;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.function.Function;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.MapperFeature;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;

/** Writes a command's result as a single JSON object on one line. Characters outside ASCII are escaped. */
public final class JsonWriter extends ResultWriter {
    private static final JsonMapper MAPPER = JsonMapper.builder()
            .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
            .disable(MapperFeature.SORT_PROPERTIES_ALPHABETICALLY)
            .addModule(new SimpleModule()
                    .addSerializer(Instant.class, asText(SafeText::time))
                    .addSerializer(Duration.class, asText(Durations::formatExactly))
                    .addSerializer(Failure.class, asText(failure -> SafeText.message(failure.message()))))
            .build();

    private boolean begun;

    public JsonWriter(PrintWriter out) {
        super(out);
    }

    public static String json(Object value) {
        return MAPPER.writeValueAsString(value);
    }

    @Override
    public <T> Rows<T> open(ResultTable<T> table) {
        if (table.name().isEmpty()) {
            return item -> {};
        }
        member(json(table.name()) + ":[");
        return new Rows<>() {
            private String separator = "";

            @Override
            public void accept(T item) {
                out.print(separator + json(item));
                separator = ",";
            }

            @Override
            public void close() {
                out.print(']');
            }
        };
    }

    @Override
    public void fields(Object value) {
        String object = json(value);
        member(object.substring(1, object.length() - 1));
    }

    private void member(String text) {
        if (!text.isEmpty()) {
            out.print(begun ? ',' : '{');
            out.print(text);
            begun = true;
        }
    }

    @Override
    void end(String limitedTo) {
        if (begun) {
            fields(limitedTo.isEmpty() ? Map.of() : Map.of("limitedTo", limitedTo));
            out.print("}\n");
            begun = false;
        }
    }

    private static <T> ValueSerializer<T> asText(Function<T, String> text) {
        return new ValueSerializer<>() {
            @Override
            public void serialize(T value, JsonGenerator json, SerializationContext context) {
                json.writeString(text.apply(value));
            }
        };
    }
}
