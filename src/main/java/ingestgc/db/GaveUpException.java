package ingestgc.db;

/**
 * The work was given up, because its retries or its time ran out. It is not a {@link DatabaseException}, so that no
 * other layer retries it.
 */
public final class GaveUpException extends RuntimeException {
    public GaveUpException(String message) {
        super(message);
    }
}
