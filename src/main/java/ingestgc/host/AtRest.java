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
 * When a namespace's document and page counters can be compared with its rows. Agentset changes the rows first and the
 * counters later, so a difference is <em>at rest</em> only if no work in progress could explain it. Any work can put a
 * counter below its rows, but only a deletion puts {@code totalDocuments} above them.
 */
public final class AtRest {
    /** The statuses of a job or document that no workflow of Agentset's owns. */
    public static final List<String> FINISHED = List.of("CANCELLED", "COMPLETED", "FAILED");

    /**
     * A counter follows a deleted row within a moment, when nothing shows the work any more. A difference must outlast
     * that.
     */
    public static final Duration COUNTER_LAG = Duration.ofSeconds(2);

    public static final List<String> BEING_DELETED = List.of("QUEUED_FOR_DELETE", "DELETING", "CANCELLING");

    /** Agentset's longest task takes 12 hours. A row whose task died stays unfinished for ever. */
    private static final Field<LocalDateTime> ABANDONED_BEFORE =
            field("(now() at time zone 'UTC' - interval '1 day')", LocalDateTime.class);

    private AtRest() {}

    /** Agentset is working on the job or document that has these columns. */
    public static Condition inProgress(Field<String> status, Field<LocalDateTime> updatedAt) {
        return status.cast(SQLDataType.CLOB).notIn(literals(FINISHED)).and(updatedAt.gt(ABANDONED_BEFORE));
    }

    /**
     * Agentset is deleting it. The status is compared as text, so it does no harm if its type lacks one of these
     * values.
     */
    public static Condition beingDeleted(Field<String> status, Field<LocalDateTime> updatedAt) {
        return beingDeleted(status.cast(SQLDataType.CLOB), updatedAt, BEING_DELETED);
    }

    /** The same, by those of {@link #BEING_DELETED} that the type is known to have, which an index can find. */
    public static Condition beingDeleted(Field<String> status, Field<LocalDateTime> updatedAt, List<String> known) {
        return known.isEmpty() ? falseCondition() : status.in(literals(known)).and(updatedAt.gt(ABANDONED_BEFORE));
    }

    private static List<Param<String>> literals(List<String> statuses) {
        return statuses.stream().map(DSL::inline).toList();
    }
}
