package ingestgc.db;

import org.jooq.ResultOrRows;

/** Where statements run: in one open {@link Transaction}, or each in its own on the {@link Database}. */
public interface Session {
    /** One round trip, even for several statements. It answers with the result of the last. */
    ResultOrRows execute(Sql sql);
}
