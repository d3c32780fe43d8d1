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

/** The state of a webhook delivery. This type also defines which transitions between states are allowed. */
public enum DeliveryState implements Labelled {
    PENDING,
    /**
     * The delivery is no longer retried automatically (a dead letter). It remains until an operator retries or discards
     * it.
     */
    PARKED,
    DELIVERED,
    /** Agentset's {@code send-webhook} task has accepted the webhook, and is now responsible for sending it. */
    HANDED_OVER,
    /**
     * The delivery will not be sent, because its endpoint or namespace was deleted, its job was restored, or an
     * operator erased the job's data.
     */
    CANCELLED,
    /** An operator discarded the delivery with the {@code forget} command, after automatic retries had stopped. */
    FORGOTTEN;

    /** Matches a webhook delivery that is waiting either for its next attempt (pending) or for an operator (parked). */
    static final Condition IS_WAITING = isAnyOf(PENDING, PARKED);

    private Set<DeliveryState> predecessors() {
        return switch (this) {
            // A delivery becomes pending again through `retry` or `replay`, or when its deleted endpoint is restored.
            case PENDING -> EnumSet.of(PENDING, PARKED, DELIVERED, HANDED_OVER, CANCELLED);
            case PARKED -> EnumSet.of(PENDING);
            // A success is recorded from any state, so Settlements stores it without checking the transition.
            case DELIVERED, HANDED_OVER -> EnumSet.allOf(DeliveryState.class);
            case CANCELLED -> EnumSet.of(PENDING, PARKED, CANCELLED);
            case FORGOTTEN -> EnumSet.of(PARKED);
        };
    }

    /** Returns a condition that matches the deliveries in any of the given states. */
    static Condition isAnyOf(DeliveryState... states) {
        return DELIVERY.STATE.in(Stream.of(states).map(DeliveryState::literal).toList());
    }

    /**
     * Returns a statement that moves the deliveries matching {@code chosen} to this state, and also sets the columns in
     * {@code assignments}. A delivery is skipped if its current state does not allow the transition. A delivery that a
     * process has reserved stays reserved, because its request may still be in flight, unless {@code assignments}
     * clears the {@code claim} column.
     */
    Sql enter(Condition chosen, Map<Field<?>, ?> assignments) {
        return Sql.of(update(DELIVERY)
                .set(DELIVERY.STATE, literal())
                .set(DELIVERY.READY, false)
                .set(DELIVERY.FINISHED_AT, this == PENDING || this == PARKED ? DSL.castNull(NOW) : NOW)
                .set(assignments)
                .where(chosen, Sql.filterOnly(isAnyOf(predecessors().toArray(DeliveryState[]::new)))));
    }

    /**
     * Returns a statement that makes the deliveries matching {@code chosen} pending and due immediately. Their earlier
     * attempts no longer count towards {@code webhook-max-attempts}.
     */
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
