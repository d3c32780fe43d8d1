package ingestgc.db;

import static org.jooq.impl.DSL.inline;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.Locale;
import org.jooq.Field;

/** An enum as it is stored and shown: {@code MAX_JOBS} is {@code max-jobs}. */
public interface Labelled {
    String name();

    @JsonValue
    default String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** The label is written into the statement, and not bound, so that the planner can use a partial index on it. */
    default Field<String> literal() {
        return inline(label());
    }
}
