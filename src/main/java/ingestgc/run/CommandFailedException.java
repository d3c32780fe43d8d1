package ingestgc.run;

/**
 * Thrown to make a command fail with exit code 1. A command that has a result to show prints the result before throwing
 * this exception.
 */
public final class CommandFailedException extends RuntimeException {
    public CommandFailedException(String message) {
        super(message);
    }
}
