package ingestgc.db;

import java.time.Instant;
import java.util.function.Function;
import org.jooq.ResultOrRows;

/** The database as one run or command sees it: the pool, under that run's recovery budget. */
public record Database(Pool pool, Recovery recovery) implements Session {
    /** Runs work that is safe to repeat, riding out outages. */
    public <T> T transaction(TransactionProfile limits, Function<Transaction, T> work) {
        return recovery.call(() -> pool.transaction(limits, work));
    }

    @Override
    public ResultOrRows execute(Sql sql) {
        return under(TransactionProfile.BRIEF).execute(sql);
    }

    public Session under(TransactionProfile limits) {
        return sql -> transaction(limits, tx -> tx.execute(sql));
    }

    public DatabaseIdentity identity() {
        return new DatabaseIdentity(pool.settings());
    }

    /** The database's clock, which decides every cutoff. */
    public Instant now() {
        return Sql.of("select now()").one(this, Instant.class);
    }
}
