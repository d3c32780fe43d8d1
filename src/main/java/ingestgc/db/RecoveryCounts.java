package ingestgc.db;

/** How many outages ended in a successful retry, in an error that no retry can fix, or with the budget used up. */
public record RecoveryCounts(long succeeded, long failed, long exhausted) {
    public static final RecoveryCounts NONE = new RecoveryCounts(0, 0, 0);

    public RecoveryCounts plus(RecoveryCounts other) {
        return new RecoveryCounts(succeeded + other.succeeded, failed + other.failed, exhausted + other.exhausted);
    }
}
