package ingestgc.lease;

/**
 * Thrown when a run finds that another run has taken its {@link Lease}. The run that lost the lease must not make any
 * further changes.
 */
public final class LeaseLostException extends RuntimeException {
    public LeaseLostException() {
        super("this run's lease expired, and another run has taken it");
    }
}
