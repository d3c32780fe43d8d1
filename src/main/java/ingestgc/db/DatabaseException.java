package ingestgc.db;

import static java.util.stream.Collectors.joining;

import java.sql.SQLException;
import java.util.Objects;
import java.util.stream.Stream;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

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

    /** Only the code and the names. The words of an error, a trigger's above all, can quote a row. */
    public String withoutValues() {
        ServerErrorMessage server = getCause() instanceof PSQLException known ? known.getServerErrorMessage() : null;
        return server == null
                ? String.valueOf(getMessage())
                : Stream.of("SQLSTATE " + server.getSQLState(), server.getConstraint(), server.getColumn())
                        .filter(Objects::nonNull)
                        .collect(joining(", ", "", "; the server's log has the rest"));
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
