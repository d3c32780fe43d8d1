package ingestgc.run;

import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.GaveUpException;
import ingestgc.input.UsageException;
import ingestgc.lease.LeaseLostException;
import java.io.UncheckedIOException;
import org.slf4j.LoggerFactory;

/**
 * An error that ended a command early, with the exit code and message to report.
 *
 * @param fatal whether the cause is a JVM {@link Error}, after which even {@code serve} must exit
 */
public record Failure(int exitCode, String message, boolean fatal) {
    public static final int FAILED = 1;
    public static final int USAGE = 2;
    public static final int UNSUITABLE = 3;

    public Failure(int exitCode, String message) {
        this(exitCode, message, false);
    }

    /**
     * Converts an exception to a failure with the appropriate exit code. An exception of an unexpected type indicates a
     * bug in ingest-gc, so its stack trace is logged.
     */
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
