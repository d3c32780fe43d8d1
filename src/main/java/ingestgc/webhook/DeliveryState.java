package ingestgc.webhook;

import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import java.util.EnumSet;
import java.util.Set;
import org.jooq.Condition;
import org.jooq.impl.DSL;

/** Where a delivery is in its life, and which state may follow which. */
public enum DeliveryState implements Labelled {
    PENDING,
    /** A dead letter: it waits until an operator retries or forgets it. */
    PARKED,
    DELIVERED,
    /** Agentset's own task has accepted it, and sends it from here on. */
    HANDED_OVER,
    /** Its endpoint or its namespace was deleted, or its job was restored or erased. */
    CANCELLED,
    /** A person dropped it. */
    FORGOTTEN;

    private Set<DeliveryState> predecessors() {
        return switch (this) {
            // By a retry, a replay, or the return of its endpoint.
            case PENDING -> EnumSet.of(PENDING, PARKED, DELIVERED, HANDED_OVER, CANCELLED);
            case PARKED -> EnumSet.of(PENDING);
            // A success counts however late it comes.
            case DELIVERED, HANDED_OVER -> EnumSet.allOf(DeliveryState.class);
            case CANCELLED -> EnumSet.of(PENDING, PARKED, CANCELLED);
            case FORGOTTEN -> EnumSet.of(PARKED);
        };
    }

    boolean isFinal() {
        return this != PENDING && this != PARKED;
    }

    /** Whether delivery d may enter this state. */
    private Condition mayEnter() {
        return condition(
                "(d.state in ({0})) is true",
                DSL.list(predecessors().stream()
                        .map(state -> inline(state.label()))
                        .toList()));
    }

    /** Moves those of the chosen deliveries d that may enter this state, and ends any claim on them. */
    Sql enter(Sql chosen, Sql assignments) {
        return Sql.of("""
                update ingest_gc.delivery d
                set state = {state}, claim = null, ready = false, finished_at = case when {final} then now() end, {assignments}
                where {chosen} and {mayEnter}
                """)
                .with("state", this)
                .with("final", isFinal())
                .with("assignments", assignments)
                .with("chosen", chosen)
                .with("mayEnter", mayEnter());
    }
}
