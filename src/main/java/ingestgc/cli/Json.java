package ingestgc.cli;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.run.Failure;
import java.io.PrintWriter;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.StreamWriteFeature;
import tools.jackson.core.json.JsonWriteFeature;
import tools.jackson.databind.MapperFeature;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.SerializationFeature;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;

/** Results for programs: one JSON object on one line, in ASCII. A {@link Stream} in it is never held whole. */
final class Json {
    /** A list whose items are written as they are made. */
    interface Streamed {
        void each(Consumer<Object> item);
    }

    private static final JsonMapper MAPPER = JsonMapper.builder()
            .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
            .disable(StreamWriteFeature.AUTO_CLOSE_TARGET)
            .disable(MapperFeature.SORT_PROPERTIES_ALPHABETICALLY)
            .disable(SerializationFeature.WRAP_EXCEPTIONS)
            .addModule(new SimpleModule()
                    .addSerializer(Instant.class, writer((time, json) -> json.writeString(Output.time(time))))
                    .addSerializer(
                            Failure.class,
                            writer((failure, json) -> json.writeString(Output.printable(failure.message()))))
                    .addSerializer(Streamed.class, writer((list, json) -> {
                        json.writeStartArray();
                        list.each(json::writePOJO);
                        json.writeEndArray();
                    })))
            .build();

    private Json() {}

    static void print(PrintWriter out, Object value) {
        MAPPER.writeValue(out, value);
        out.print('\n');
    }

    /** The same, with the field {@code limitedTo} first if lists narrowed the command. */
    static void print(PrintWriter out, Object value, String limit) {
        record Limited(String limitedTo, @JsonUnwrapped Object rest) {}
        if (limit.isEmpty()) {
            print(out, value);
        } else if (value instanceof Map<?, ?> fields) {
            Map<Object, Object> all = new LinkedHashMap<>(Map.of("limitedTo", limit));
            all.putAll(fields);
            print(out, all);
        } else {
            print(out, new Limited(limit, value));
        }
    }

    static String line(Object value) {
        return MAPPER.writeValueAsString(value) + "\n";
    }

    private static <T> ValueSerializer<T> writer(BiConsumer<T, JsonGenerator> write) {
        return new ValueSerializer<>() {
            @Override
            public void serialize(T value, JsonGenerator json, SerializationContext context) {
                write.accept(value, json);
            }
        };
    }
}
