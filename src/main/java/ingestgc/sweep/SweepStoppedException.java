package ingestgc.sweep;

/** Ends a sweep between two transactions, for a reason that is no error. */
final class SweepStoppedException extends RuntimeException {
    final StopReason reason;

    SweepStoppedException(StopReason reason) {
        this.reason = reason;
    }
}
