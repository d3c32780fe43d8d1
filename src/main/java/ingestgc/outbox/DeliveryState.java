package ingestgc.outbox;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.DELIVERY;
import static org.jooq.impl.DSL.update;

import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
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

    /** The delivery is pending or parked. */
    static final Condition IS_WAITING = isAnyOf(PENDING, PARKED);

    private Set<DeliveryState> predecessors() {
        return switch (this) {
            // A delivery becomes pending again by `retry`, by `replay`, or when its deleted endpoint comes back.
            case PENDING -> EnumSet.of(PENDING, PARKED, DELIVERED, HANDED_OVER, CANCELLED);
            case PARKED -> EnumSet.of(PENDING);
            // A success counts however late it comes, so Settlements stores it without this check.
            case DELIVERED, HANDED_OVER -> EnumSet.allOf(DeliveryState.class);
            case CANCELLED -> EnumSet.of(PENDING, PARKED, CANCELLED);
            case FORGOTTEN -> EnumSet.of(PARKED);
        };
    }

    /** The delivery is in one of these states. */
    static Condition isAnyOf(DeliveryState... states) {
        return DELIVERY.STATE.in(Stream.of(states).map(DeliveryState::literal).toList());
    }

    /**
     * Moves those of the chosen deliveries that may enter this state, and sets more columns. A claim on one stands,
     * since its request may be out.
     */
    Sql enter(Condition chosen, Map<Field<?>, ?> assignments) {
        return Sql.of(update(DELIVERY)
                .set(DELIVERY.STATE, literal())
                .set(DELIVERY.READY, false)
                .set(DELIVERY.FINISHED_AT, this == PENDING || this == PARKED ? DSL.castNull(NOW) : NOW)
                .set(assignments)
                .where(chosen, Sql.filterOnly(isAnyOf(predecessors().toArray(DeliveryState[]::new)))));
    }

    /** Makes the chosen deliveries pending and due now, with a new allowance of attempts. */
    static Sql restart(Condition chosen, Map<Field<?>, ?> assignments) {
        Map<Field<?>, Object> all = new HashMap<>(assignments);
        all.putAll(Map.of(
                DELIVERY.UNCOUNTED_ATTEMPTS,
                DELIVERY.ATTEMPTS,
                DELIVERY.DUE_AT,
                NOW,
                DELIVERY.CLAIM,
                DSL.castNull(DELIVERY.CLAIM)));
        return PENDING.enter(chosen, all);
    }
}
