package ingestgc.outbox;

import static ingestgc.db.Tables.DELIVERY;

import ingestgc.db.Labelled;
import java.util.Map;
import org.jooq.Field;

/**
 * The reason why a webhook delivery was cancelled. Each cause has a label, which is stored in the {@code cause} column
 * and used by the code, and a description, which is stored in the {@code reason} column for operators to read.
 */
public enum CancelCause implements Labelled {
    /**
     * The endpoint was deleted from Agentset. This is the only kind of cancellation that can be undone: if the endpoint
     * is restored soon enough, the delivery becomes pending again.
     */
    ENDPOINT_DELETED("the endpoint was deleted"),
    NAMESPACE_DELETED("its namespace was deleted"),
    RESTORED("the job was restored"),
    ERASED("it was erased");

    final String description;

    CancelCause(String description) {
        this.description = description;
    }

    /**
     * Returns the column values that record why a webhook delivery was cancelled. The {@code cause} column gets a label
     * for the code to check. The {@code reason} column gets a description for operators to read.
     */
    Map<Field<?>, ?> columns() {
        return Map.of(DELIVERY.CAUSE, literal(), DELIVERY.REASON, description);
    }
}
