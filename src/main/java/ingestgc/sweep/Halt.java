package ingestgc.sweep;

/** Ends a sweep between two transactions, for a reason that is no error. */
final class Halt extends RuntimeException {
    final Stop stop;

    Halt(Stop stop) {
        this.stop = stop;
    }
}
