package ingestgc.db;

/**
 * Thrown when database work is abandoned because its retries or its time limit are exhausted. This class does not
 * extend {@link DatabaseException}, so that no caller retries the work again.
 */
public final class GaveUpException extends RuntimeException {
    public GaveUpException(String message) {
        super(message);
    }
}
