package ingestgc.db;

import static java.util.stream.Collectors.joining;

import java.sql.SQLException;
import java.util.Optional;
import java.util.stream.Stream;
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

    /** Whether a value did not suit its type: SQLSTATE class 22. */
    public boolean isDataException() {
        return getCause() instanceof SQLException error
                && String.valueOf(error.getSQLState()).startsWith("22");
    }

    private static String describe(SQLException error, ErrorKind kind) {
        if (error.getCause() instanceof SQLException inner) {
            return describe(inner, kind);
        }
        ServerErrorMessage server = error instanceof PSQLException known ? known.getServerErrorMessage() : null;
        if (server != null && kind == ErrorKind.OWN_CHECK_FAILED) {
            return String.valueOf(server.getMessage());
        } else if (server != null && mayQuoteARow(server, kind)) {
            return Stream.of(
                            Optional.of("SQLSTATE " + server.getSQLState()),
                            Optional.ofNullable(server.getConstraint()).map(name -> "constraint \"" + name + '"'),
                            Optional.ofNullable(server.getColumn()).map(name -> "column \"" + name + '"'),
                            Optional.of("raised by a trigger").filter(text -> ErrorKind.wasRaised(server)))
                    .flatMap(Optional::stream)
                    .collect(joining(", ", "", "; the server's log has the rest"));
        }
        return String.valueOf(error.getMessage()).lines().findFirst().orElse("").replaceFirst("^ERROR: ", "")
                + (error.getCause() == null ? "" : " (" + error.getCause() + ")")
                + (error.getSQLState() == null ? "" : " [" + error.getSQLState() + "]");
    }

    /** A trigger can put anything into its message, and the server quotes a value that it cannot convert. */
    private static boolean mayQuoteARow(ServerErrorMessage server, ErrorKind kind) {
        return ErrorKind.wasRaised(server)
                || (kind == ErrorKind.REJECTED
                        && (server.getWhere() != null
                                || String.valueOf(server.getSQLState()).matches("2[23].*")));
    }
}
