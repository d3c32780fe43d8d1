package ingestgc.db;

import static org.jooq.impl.DSL.inline;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.Locale;
import org.jooq.Field;

/**
 * An enum whose constants are stored and displayed as lower-case labels with hyphens. For example, the label of
 * {@code MAX_JOBS} is {@code max-jobs}.
 */
public interface Labelled {
    String name();

    @JsonValue
    default String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /**
     * Returns the label as a SQL literal. A literal, unlike a bind parameter, allows the planner to use a partial index
     * whose condition contains the label.
     */
    default Field<String> literal() {
        return inline(label());
    }
}
