package ingestgc.db;

import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** What a database error means for us, judged by its SQLSTATE and severity. */
public enum ErrorKind {
    /** The connection broke, or the server is down, full or read-only. A COMMIT may have landed. */
    OUTAGE,
    /** Someone else holds a lock. The transaction was rolled back. */
    CONTENTION,
    /** A statement ran out of time. The transaction was rolled back, and less work may fit. */
    TIMEOUT,
    /** The login, the database or the TLS set-up is wrong. */
    LOGIN_REFUSED,
    /** A table, column or grant is missing, or row-level security applies. */
    UNSUITABLE,
    /** The server rejected this statement; others may work. */
    REJECTED;

    public static ErrorKind of(SQLException error) {
        if (error instanceof SQLTransientConnectionException) {
            // The pool had no connection to give. Its cause, if it has one, is the last failed login.
            return error.getCause() instanceof SQLException login ? of(login) : OUTAGE;
        }
        ErrorKind kind = error instanceof SQLNonTransientConnectionException ? LOGIN_REFUSED : of(error.getSQLState());
        if (String.valueOf(error.getMessage()).startsWith("FATAL")) {
            // A FATAL error ends the session, so it is not about this statement. Supavisor sends XX000 for most
            // things.
            return kind == REJECTED ? OUTAGE : kind;
        }
        // A trigger can raise any SQLSTATE, but its error is always about the row that fired it.
        ServerErrorMessage server = error instanceof PSQLException known ? known.getServerErrorMessage() : null;
        return server != null && wasRaised(server) && kind != TIMEOUT ? REJECTED : kind;
    }

    /** Whether a RAISE statement made the error. */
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
            // Class 08 is the connection, and class 53 a server short of connections, memory or disk.
            default -> state.startsWith("08") || state.startsWith("53") ? OUTAGE : REJECTED;
        };
    }
}
