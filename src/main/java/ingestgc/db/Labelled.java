package ingestgc.db;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.Locale;

/** An enum as it is stored and shown: {@code MAX_JOBS} is {@code max-jobs}. */
public interface Labelled {
    String name();

    @JsonValue
    default String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
