package ingestgc.host;

import static org.jooq.impl.DSL.falseCondition;
import static org.jooq.impl.DSL.field;

import java.time.Duration;
import java.time.LocalDateTime;
import java.util.List;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Param;
import org.jooq.impl.DSL;
import org.jooq.impl.SQLDataType;

/**
 * SQL conditions and constants for deciding whether a namespace's document and page counters can be compared with its
 * rows.
 *
 * <p>Agentset changes the rows first and updates the counters later, so a difference may be temporary. A difference is
 * <em>at rest</em> if no work in progress could explain it. Any work can leave a counter too low, but only a deletion
 * can leave {@code totalDocuments} too high.
 */
public final class AtRest {
    /** The statuses of a job or document that Agentset has finished processing. */
    public static final List<String> FINISHED = List.of("CANCELLED", "COMPLETED", "FAILED");

    /**
     * The time for which a difference between a counter and its rows must persist before it is treated as real.
     * Agentset lowers a counter shortly after it deletes a row, and in between no row shows that work is in progress.
     */
    public static final Duration COUNTER_LAG = Duration.ofSeconds(2);

    public static final List<String> BEING_DELETED = List.of("QUEUED_FOR_DELETE", "DELETING", "CANCELLING");

    /**
     * An SQL expression for the time one day ago. An unfinished row that was last updated before this time is treated
     * as abandoned. Agentset's longest task takes 12 hours, but a row whose task died stays unfinished for ever.
     */
    private static final Field<LocalDateTime> ABANDONED_BEFORE =
            field("(now() at time zone 'UTC' - interval '1 day')", LocalDateTime.class);

    private AtRest() {}

    /**
     * Returns a condition that is true if Agentset is still processing a job or document. The row must be unfinished
     * and have been updated within the last day.
     */
    public static Condition inProgress(Field<String> status, Field<LocalDateTime> updatedAt) {
        return status.cast(SQLDataType.CLOB).notIn(literals(FINISHED)).and(updatedAt.gt(ABANDONED_BEFORE));
    }

    /**
     * Returns a condition that is true if Agentset is deleting a job or document, and has updated it within the last
     * day. The status is compared as text, so the condition works even if the enum type lacks a value in
     * {@link #BEING_DELETED}.
     */
    public static Condition beingDeleted(Field<String> status, Field<LocalDateTime> updatedAt) {
        return beingDeleted(status.cast(SQLDataType.CLOB), updatedAt, BEING_DELETED);
    }

    /**
     * Returns a condition that is true if Agentset is deleting a job or document, in a form that can use an index on
     * the status.
     *
     * @param known the values in {@link #BEING_DELETED} that the status column's type is known to have
     */
    public static Condition beingDeleted(Field<String> status, Field<LocalDateTime> updatedAt, List<String> known) {
        return known.isEmpty() ? falseCondition() : status.in(literals(known)).and(updatedAt.gt(ABANDONED_BEFORE));
    }

    private static List<Param<String>> literals(List<String> statuses) {
        return statuses.stream().map(DSL::inline).toList();
    }
}
