package ingestgc.db;

/**
 * The number of database outages and lock conflicts that were retried, by outcome.
 *
 * @param succeeded the number that ended with a successful retry
 * @param failed the number that ended with an error that cannot be retried
 * @param exhausted the number for which the time allowed for retries ran out
 */
public record RecoveryCounts(long succeeded, long failed, long exhausted) {
    public static final RecoveryCounts NONE = new RecoveryCounts(0, 0, 0);

    public RecoveryCounts plus(RecoveryCounts other) {
        return new RecoveryCounts(succeeded + other.succeeded, failed + other.failed, exhausted + other.exhausted);
    }
}
