package ingestgc.rule;

/** A setting or an argument names an id that matches no row. */
public final class UnknownId extends RuntimeException {
    public UnknownId(String message) {
        super(message);
    }
}
