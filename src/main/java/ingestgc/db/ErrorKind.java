package ingestgc.db;

import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/**
 * The category of a database error, which determines whether and how the work is retried. It is derived from the
 * error's SQLSTATE and severity.
 */
public enum ErrorKind {
    /**
     * The connection was lost, or the server is down, read-only or out of resources. A COMMIT that was in progress may
     * have succeeded.
     */
    OUTAGE,
    /** The transaction was rolled back because of a lock timeout, a deadlock or a serialisation failure. */
    CONTENTION,
    /** A statement timed out and its transaction was rolled back. A statement that does less work may succeed. */
    TIMEOUT,
    /** The login was refused because the credentials, the database name or the TLS configuration are wrong. */
    LOGIN_REFUSED,
    /**
     * The database is not set up as ingest-gc requires. For example, a table, column or privilege is missing, or
     * row-level security would hide rows.
     */
    UNSUITABLE,
    /** The server rejected this particular statement. Other statements may still succeed. */
    REJECTED;

    public static ErrorKind of(SQLException error) {
        if (error instanceof SQLTransientConnectionException) {
            // The pool could not provide a connection. The exception's cause, if any, is the last failed login.
            return error.getCause() instanceof SQLException login ? of(login) : OUTAGE;
        }
        ErrorKind kind = error instanceof SQLNonTransientConnectionException ? LOGIN_REFUSED : of(error.getSQLState());
        if (String.valueOf(error.getMessage()).startsWith("FATAL")) {
            // A FATAL error reports the end of the session, not a fault in this statement. Treat it as an outage unless
            // its SQLSTATE is more specific. Supavisor, Supabase's connection pooler, reports most failures as XX000.
            return kind == REJECTED ? OUTAGE : kind;
        }
        // A trigger can raise any SQLSTATE, but its error always concerns the row that fired the trigger.
        ServerErrorMessage server = error instanceof PSQLException known ? known.getServerErrorMessage() : null;
        return server != null && wasRaised(server) && kind != TIMEOUT ? REJECTED : kind;
    }

    /** Returns whether the error came from a PL/pgSQL RAISE statement. */
    static boolean wasRaised(ServerErrorMessage error) {
        return "exec_stmt_raise".equals(error.getRoutine());
    }

    public static ErrorKind of(@Nullable String state) {
        if (state == null) {
            return OUTAGE;
        }
        return switch (state) {
            case "55P03", "40P01", "40001" -> CONTENTION;
            case "57014" -> TIMEOUT;

            case "08004", "28000", "28P01", "3D000", "57P04" -> LOGIN_REFUSED;
            case "42501", "42P01", "42703", "3F000" -> UNSUITABLE;
            case "25006", "25P03", "25P04", "57P01", "57P02", "57P03", "57P05" -> OUTAGE;
            // Class 08 is a connection error. Class 53 means that the server is out of connections, memory or disk
            // space.
            default -> state.startsWith("08") || state.startsWith("53") ? OUTAGE : REJECTED;
        };
    }
}
