package ingestgc.outbox;

import static ingestgc.db.Tables.DELIVERY;

import ingestgc.db.Labelled;
import java.util.Map;
import org.jooq.Field;

/**
 * Why a delivery is no longer owed. Its label is stored and decides what follows, and its sentence is only for people.
 */
public enum CancelCause implements Labelled {
    /** The only cause that can be undone: the delivery is pending again if the endpoint comes back. */
    ENDPOINT_DELETED("the endpoint was deleted"),
    NAMESPACE_DELETED("its namespace was deleted"),
    RESTORED("the job was restored"),
    ERASED("it was erased");

    final String sentence;

    CancelCause(String sentence) {
        this.sentence = sentence;
    }

    /** The columns of a delivery that has this cause. */
    Map<Field<?>, ?> columns() {
        return Map.of(DELIVERY.CAUSE, literal(), DELIVERY.REASON, sentence);
    }
}
