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
 * SQL conditions that tell whether it is safe to correct one of Agentset's document or page counters.
 *
 * <p>Agentset changes documents first, and updates the counters later. While that work is in progress, a counter can
 * differ from its rows and then correct itself. A difference is <em>at rest</em> when no unfinished work could explain
 * it. Only a difference that is at rest may be corrected.
 *
 * <p>In general, any unfinished job or document could explain a difference. The exception is a {@code totalDocuments}
 * counter that is too high, which only an unfinished deletion could explain.
 */
public final class AtRest {
    /** The statuses of a job or document that Agentset has finished processing. */
    public static final List<String> FINISHED = List.of("CANCELLED", "COMPLETED", "FAILED");

    /**
     * The time to wait before checking again a counter, such as {@code totalDocuments}, that disagrees with the actual
     * number of rows. Agentset deletes a row first and lowers the counter shortly afterwards. In between, the counter
     * is too high, and nothing in the database shows that it is about to be corrected.
     */
    public static final Duration COUNTER_LAG = Duration.ofSeconds(2);

    public static final List<String> BEING_DELETED = List.of("QUEUED_FOR_DELETE", "DELETING", "CANCELLING");

    /**
     * An SQL expression for the time one day ago. An unfinished job or document that was last updated before this time
     * is treated as abandoned. A cutoff is needed because the status stays unfinished for ever if Agentset's task dies.
     * One day is enough because Agentset's longest task takes 12 hours.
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
     * Returns a condition that is true if a job or document has one of the statuses in {@link #BEING_DELETED} and was
     * updated within the last day. The status is compared as text, so the condition works even if the column's enum
     * type lacks one of those statuses.
     */
    public static Condition beingDeleted(Field<String> status, Field<LocalDateTime> updatedAt) {
        return beingDeleted(status.cast(SQLDataType.CLOB), updatedAt, BEING_DELETED);
    }

    /**
     * Returns a condition that is true if Agentset is deleting a job or document. The status is not cast to text, so
     * the condition can use an index on the status column.
     *
     * @param known the statuses in {@link #BEING_DELETED} that exist in the column's enum type. Comparing the column
     *     with any other value would be an error.
     */
    public static Condition beingDeleted(Field<String> status, Field<LocalDateTime> updatedAt, List<String> known) {
        return known.isEmpty() ? falseCondition() : status.in(literals(known)).and(updatedAt.gt(ABANDONED_BEFORE));
    }

    private static List<Param<String>> literals(List<String> statuses) {
        return statuses.stream().map(DSL::inline).toList();
    }
}
