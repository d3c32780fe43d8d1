package ingestgc.db;

import java.sql.SQLException;

/** A database error, with a message of one line that holds no SQL and no credentials. */
public final class DatabaseException extends RuntimeException {
    private final Fault fault;

    private final boolean connected;

    DatabaseException(SQLException cause) {
        this(cause, Fault.of(cause), true);
    }

    DatabaseException(SQLException cause, Fault fault, boolean connected) {
        super(describe(cause), cause);
        this.fault = fault;
        this.connected = connected;
    }

    public DatabaseException(Fault fault, String message) {
        super(message);
        this.fault = fault;
        this.connected = true;
    }

    /** If not, nothing was sent, so nothing can have been committed. */
    boolean wasConnected() {
        return connected;
    }

    public Fault fault() {
        return fault;
    }

    private static String describe(SQLException error) {
        if (error.getCause() instanceof SQLException inner) {
            return describe(inner);
        }
        return String.valueOf(error.getMessage()).lines().findFirst().orElse("")
                + (error.getCause() == null ? "" : " (" + error.getCause() + ")")
                + (error.getSQLState() == null ? "" : " [" + error.getSQLState() + "]");
    }
}
