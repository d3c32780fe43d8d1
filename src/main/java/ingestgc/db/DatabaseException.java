package ingestgc.db;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** A database error, with a message of one line that holds no SQL, no credentials and nothing of a customer's row. */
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

    /** A refusal to work in this database, which ends a command with exit code 3. */
    public static DatabaseException unsuitable(String why) {
        return new DatabaseException(ErrorKind.UNSUITABLE, why);
    }

    /** Whether there was a connection. Without one, nothing was sent, so nothing can have been committed. */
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

    /** Whether the statement itself was rejected or too slow, so that a different or smaller one may work. */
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

    /** Describes an error whose text may quote a customer's row. */
    public static String withoutText(
            String state, @Nullable String constraint, @Nullable String column, boolean raised) {
        return "SQLSTATE " + state
                + (constraint == null || constraint.isEmpty() ? "" : ", constraint \"" + constraint + '"')
                + (column == null || column.isEmpty() ? "" : ", column \"" + column + '"')
                + (raised ? ", raised by a trigger" : "");
    }

    /**
     * A trigger can put anything into its message, and the server quotes a value that it cannot convert, unless the
     * error has a position, and so is about the text of our statement. Errors of the classes 0A, 2B and 55 name only
     * objects.
     */
    private static boolean mayQuoteARow(ServerErrorMessage server, ErrorKind kind) {
        String state = String.valueOf(server.getSQLState());
        boolean aboutAValue = state.startsWith("22") && server.getPosition() == 0;
        boolean inAFunction = server.getWhere() != null && !state.matches("(0A|2B|55).*");
        return ErrorKind.wasRaised(server) || (kind == ErrorKind.REJECTED && (aboutAValue || inAFunction));
    }
}
