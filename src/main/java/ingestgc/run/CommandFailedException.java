package ingestgc.run;

/** Thrown to end a command with exit code 1, after the command has written any result that it has. */
public final class CommandFailedException extends RuntimeException {
    public CommandFailedException(String message) {
        super(message);
    }
}
