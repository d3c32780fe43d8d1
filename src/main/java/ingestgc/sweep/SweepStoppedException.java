package ingestgc.sweep;

/** Ends a sweep between two transactions, for a reason that is no error. */
final class SweepStoppedException extends RuntimeException {
    final StopReason stop;

    SweepStoppedException(StopReason stop) {
        this.stop = stop;
    }
}
