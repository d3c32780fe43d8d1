package ingestgc.db;

/** Recovery ended without success. It is no {@link DatabaseException}, so that no other layer tries again. */
public final class GaveUp extends RuntimeException {
    public GaveUp(String message) {
        super(message);
    }
}
