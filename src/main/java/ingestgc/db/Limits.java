package ingestgc.db;

/**
 * The limits that a transaction sets for itself. They are all local to it, because a pooler hands our session to the
 * host next. No lock of the host's is waited for as long as its deadlock check, 1 s, and a frozen client lets go.
 */
public enum Limits {
    /** Changes a batch of the host's jobs. */
    BATCH(200, 2_000, 1_000, Plans.BY_INDEX),
    /** The same while it holds the counters of a busy namespace from the start. */
    PATIENT(150, 200, 1_000, Plans.BY_INDEX),
    /** The same for part of a batch that was too slow, so that finding the slow job does not take long itself. */
    HASTY(200, 250, 1_000, Plans.BY_INDEX),
    /** The same for one job that was too slow. */
    SLOW(200, 10_000, 1_000, Plans.BY_INDEX),
    /** Looks up or changes a bounded number of rows. */
    BRIEF(500, 3_000, 3_000, Plans.BY_INDEX),
    /** Reads one key range. A nested loop that expected few rows would read the range once for each of them. */
    RANGE(200, 3_000, 10_000, "{enable_seqscan,enable_bitmapscan,enable_nestloop}"),
    /** Reads through indexes, for as long as the number or the size of the rows makes that take. */
    COUNT(200, 600_000, 10_000, Plans.BY_INDEX),
    /** Answers a person's question, however much reading that takes. */
    REPORT(200, 600_000, 10_000, "{}"),
    /** Changes our own schema. */
    MIGRATION(1_000, 86_400_000, 10_000, "{}");

    /** The planner is left only the plans whose cost is bounded whatever the statistics say. */
    private static final class Plans {
        static final String BY_INDEX = "{enable_seqscan,enable_bitmapscan,enable_hashjoin,enable_mergejoin}";
    }

    /**
     * Each statement must see what was committed before it, whatever the database's default isolation. Row-level
     * security raises an error where it would hide rows, unless a policy was made for us; the safety checks then read
     * that. Commits are synchronous, so that a crash cannot take back one whose webhook has left. Values are written
     * as text and read from it in one way, so that a copy of a job means the same in every session. {@code HostTables.jobsAmong} says why two costs are zero.
     */
    private static final String PROLOGUE = """
            set transaction isolation level read committed;
            select set_config('row_security', exists (select from pg_policy where polname ^@ 'ingest_gc')::text, true),
                   set_config('lock_timeout', {lock}, true), set_config('statement_timeout', {statement}, true),
                   set_config('idle_in_transaction_session_timeout', {idle}, true),
                   set_config('max_parallel_workers_per_gather', '0', true), set_config('jit', 'off', true),
                   case when {plans} <> '{}' then set_config('cpu_operator_cost', '0', true) || set_config('seq_page_cost', '0', true) end,
                   set_config('extra_float_digits', '3', true), set_config('intervalstyle', 'postgres', true),
                   set_config('timezone', 'UTC', true), set_config('lc_monetary', 'C', true),
                   set_config('array_nulls', 'on', true), set_config('xmloption', 'content', true),
                   case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end,
                   (select count(set_config(name, 'off', true)) from unnest({plans}::text[]) name)
            """;

    private final int lockMillis;
    private final int statementMillis;
    private final int idleMillis;
    private final String plansOff;

    Limits(int lockMillis, int statementMillis, int idleMillis, String plansOff) {
        this.lockMillis = lockMillis;
        this.statementMillis = statementMillis;
        this.idleMillis = idleMillis;
        this.plansOff = plansOff;
    }

    Sql prologue() {
        return Sql.of(PROLOGUE)
                .with("lock", Integer.toString(lockMillis))
                .with("statement", Integer.toString(statementMillis))
                .with("idle", Integer.toString(idleMillis))
                .with("plans", plansOff);
    }

    /** Silence for this long means that the network is gone, since the server would have timed out by itself. */
    int patienceMillis() {
        return statementMillis + 1_500;
    }
}
