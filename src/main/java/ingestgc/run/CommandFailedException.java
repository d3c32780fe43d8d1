package ingestgc.run;

/** Ends a command with exit code 1, after it has written whatever result it has. */
public final class CommandFailedException extends RuntimeException {
    public CommandFailedException(String message) {
        super(message);
    }
}
