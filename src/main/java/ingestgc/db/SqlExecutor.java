package ingestgc.db;

import org.jooq.Result;

/**
 * Where statements run: in one open {@link Transaction}, or each in a transaction of its own on the {@link Database}.
 */
public interface SqlExecutor {
    /** The rows that a statement returned, and how many it returned or changed. */
    record Response(Result<org.jooq.Record> rows, int count) {}

    /** Takes one round trip, even for several statements, and returns the answer to the last. */
    Response execute(Sql sql);
}
