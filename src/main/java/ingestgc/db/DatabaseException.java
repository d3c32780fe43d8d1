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
     * Returns whether the server's error message may contain data from a customer's row. There are two such kinds of
     * error.
     *
     * <p>The first is an error from a trigger or function, which can put anything in its message. Errors of the
     * SQLSTATE classes 0A, 2B and 55 are excluded unless they come from a RAISE statement, because their messages name
     * only database objects.
     *
     * <p>The second is a conversion error, which quotes the invalid value. Such an error is excluded if it gives a
     * position in the SQL text, because the value then comes from the statement rather than from a row.
     */
    private static boolean mayQuoteARow(ServerErrorMessage server, ErrorKind kind) {
        String state = String.valueOf(server.getSQLState());
        boolean aboutAValue = state.startsWith("22") && server.getPosition() == 0;
        boolean inAFunction = server.getWhere() != null && !state.matches("(0A|2B|55).*");
        return ErrorKind.wasRaised(server) || (kind == ErrorKind.REJECTED && (aboutAValue || inAFunction));
    }
}
