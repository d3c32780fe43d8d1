package ingestgc.run;

import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.GaveUpException;
import ingestgc.input.UsageException;
import ingestgc.lease.LeaseLostException;
import java.io.UncheckedIOException;
import org.slf4j.LoggerFactory;

/**
 * What ended a command early, and the exit code that says so.
 *
 * @param fatal whether the JVM itself is in trouble, so that even {@code serve} must end
 */
public record Failure(int exitCode, String message, boolean fatal) {
    public static final int FAILED = 1;
    public static final int USAGE = 2;
    public static final int UNSUITABLE = 3;

    public Failure(int exitCode, String message) {
        this(exitCode, message, false);
    }

    /** Only a bug of ours gets a stack trace. */
    public static Failure of(Throwable error) {
        String message = String.valueOf(error.getMessage());
        if (error instanceof DatabaseException database) {
            return new Failure(database.kind() == ErrorKind.UNSUITABLE ? UNSUITABLE : FAILED, message);
        } else if (error instanceof UsageException) {
            return new Failure(USAGE, message);
        } else if (error instanceof GaveUpException
                || error instanceof CommandFailedException
                || error instanceof LeaseLostException
                || error instanceof UncheckedIOException) {
            return new Failure(FAILED, message);
        }
        LoggerFactory.getLogger(Failure.class).error("unexpected error", error);
        return new Failure(FAILED, error.toString(), error instanceof Error);
    }
}
