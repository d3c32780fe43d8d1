package ingestgc.run;

import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.GaveUp;
import ingestgc.input.BadUsage;
import ingestgc.sweep.LeaseLost;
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
            return new Failure(database.fault() == Fault.UNSUITABLE ? UNSUITABLE : FAILED, message);
        } else if (error instanceof BadUsage) {
            return new Failure(USAGE, message);
        } else if (error instanceof GaveUp || error instanceof LeaseLost || error instanceof UncheckedIOException) {
            return new Failure(FAILED, message);
        }
        LoggerFactory.getLogger(Failure.class).error("unexpected error", error);
        return new Failure(FAILED, error.toString(), error instanceof Error);
    }
}
