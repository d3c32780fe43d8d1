package ingestgc.db;

import java.time.Instant;
import java.util.function.Function;
import org.jooq.ResultOrRows;

/** The database as one run or command sees it: the connection pool, with that run's budget for retries. */
public record Database(Pool pool, Recovery recovery) implements Session {
    /** Runs work that is safe to repeat, and retries it through an outage. */
    public <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
        return recovery.call(() -> pool.transaction(profile, work));
    }

    @Override
    public ResultOrRows execute(Sql sql) {
        return under(TransactionProfile.BRIEF).execute(sql);
    }

    public Session under(TransactionProfile profile) {
        return sql -> transaction(profile, tx -> tx.execute(sql));
    }

    /** The database's clock, which decides every cutoff. */
    public Instant now() {
        return Sql.of("select now()").one(this, Instant.class);
    }
}
