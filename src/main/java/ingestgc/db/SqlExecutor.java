package ingestgc.db;

import org.jooq.Result;

/**
 * Executes SQL statements. A {@link Transaction} executes them all in one open transaction, whereas a {@link Database}
 * uses a separate transaction for each call.
 */
public interface SqlExecutor {
    /** The result of a statement: the rows that it returned, and the number of rows that it returned or changed. */
    record Response(Result<org.jooq.Record> rows, int count) {}

    /** Executes the statements in {@code sql} in a single round trip, and returns the result of the last statement. */
    Response execute(Sql sql);
}
