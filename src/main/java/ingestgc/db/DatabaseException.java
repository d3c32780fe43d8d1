package ingestgc.db;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/**
 * A database error with a one-line message that is safe to log. The message contains no SQL, credentials or customer
 * data.
 */
public final class DatabaseException extends RuntimeException {
    private final ErrorKind kind;
    private final boolean connected;

    DatabaseException(SQLException cause) {
        this(cause, ErrorKind.of(cause), true);
    }

    DatabaseException(SQLException cause, ErrorKind kind, boolean connected) {
        super(describe(cause, kind), cause);
        this.kind = kind;
        this.connected = connected;
    }

    public DatabaseException(ErrorKind kind, String message) {
        super(message);
        this.kind = kind;
        this.connected = true;
    }

    /**
     * Returns an exception stating that ingest-gc refuses to work in this database, for the reason {@code why}. The
     * exception ends a command with exit code 3.
     */
    public static DatabaseException unsuitable(String why) {
        return new DatabaseException(ErrorKind.UNSUITABLE, why);
    }

    /**
     * Returns whether a connection had been obtained when the error occurred. If not, no statement was sent, so nothing
     * can have been committed.
     */
    boolean wasConnected() {
        return connected;
    }

    public ErrorKind kind() {
        return kind;
    }

    @Override
    public String getMessage() {
        return String.valueOf(super.getMessage());
    }

    /**
     * Returns whether the statement was rejected by the server or timed out. In either case, a different or smaller
     * statement may succeed.
     */
    public boolean isStatementFailure() {
        return kind == ErrorKind.REJECTED || kind == ErrorKind.TIMEOUT;
    }

    private static String describe(SQLException error, ErrorKind kind) {
        if (error.getCause() instanceof SQLException inner) {
            return describe(inner, kind);
        }
        ServerErrorMessage server = error instanceof PSQLException known ? known.getServerErrorMessage() : null;
        if (server != null && mayQuoteARow(server, kind)) {
            return withoutText(
                    String.valueOf(server.getSQLState()),
                    server.getConstraint(),
                    server.getColumn(),
                    ErrorKind.wasRaised(server));
        }
        return String.valueOf(error.getMessage()).lines().findFirst().orElse("").replaceFirst("^ERROR: ", "")
                + (error.getCause() == null ? "" : " (" + error.getCause() + ")")
                + (error.getSQLState() == null ? "" : " [" + error.getSQLState() + "]");
    }

    /**
     * Returns a description of an error that omits the server's message, which may contain customer data. The
     * description gives only the SQLSTATE, the constraint and column names, and whether a trigger raised the error.
     */
    public static String withoutText(
            String state, @Nullable String constraint, @Nullable String column, boolean raised) {
        return "SQLSTATE " + state
                + (constraint == null || constraint.isEmpty() ? "" : ", constraint \"" + constraint + '"')
                + (column == null || column.isEmpty() ? "" : ", column \"" + column + '"')
                + (raised ? ", raised by a trigger" : "");
    }

    /**
     * Returns whether the server's error message may contain customer data. Two kinds of error can reveal such data. A
     * trigger or function can put anything in its message, and a conversion error quotes the invalid value.
     */
    private static boolean mayQuoteARow(ServerErrorMessage server, ErrorKind kind) {
        String state = String.valueOf(server.getSQLState());
        // Class 22 is "data exception". An error with a position quotes a value from the SQL text, not from a row.
        boolean aboutAValue = state.startsWith("22") && server.getPosition() == 0;
        // PostgreSQL's own messages in these classes name only database objects: 0A (feature not supported), 2B
        // (dependent objects still exist) and 55 (object not in prerequisite state).
        boolean inAFunction = server.getWhere() != null && !state.matches("(0A|2B|55).*");
        // A RAISE statement can report any text, whatever its SQLSTATE.
        return ErrorKind.wasRaised(server) || (kind == ErrorKind.REJECTED && (aboutAValue || inAFunction));
    }
}
