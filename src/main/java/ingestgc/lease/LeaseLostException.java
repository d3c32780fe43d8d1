package ingestgc.lease;

/** Another run holds the lease, so this one may write no more. */
public final class LeaseLostException extends RuntimeException {
    public LeaseLostException() {
        super("the lease lapsed, and another run has taken it");
    }
}
