package ingestgc.db;

import ingestgc.time.Durations;
import java.time.Duration;
import java.util.List;
import java.util.StringJoiner;

/**
 * The timeouts and planner settings for one kind of transaction. They are applied only for the duration of each
 * transaction, because a connection pooler may give the same server session to Agentset afterwards.
 *
 * <p>Transactions that lock Agentset's rows have a lock timeout below PostgreSQL's default deadlock timeout of 1 s. In
 * a deadlock, ingest-gc therefore times out before the server could abort Agentset's transaction.
 *
 * @param settings additional server settings, each element being a comma-separated list of {@code name=value} pairs
 */
public record TransactionProfile(int lockMillis, int statementMillis, int idleMillis, List<String> settings) {
    /**
     * Planner settings that estimate a query's cost almost entirely from the number of rows it reads. Page reads keep a
     * tiny cost, so that fewer reads are still preferred.
     *
     * <p>The settings prevent a slow plan for finding a job by id. If ANALYZE finds only dead rows in the job table,
     * the planner prefers the index with the fewest levels. The planner may then scan the whole index on (namespaceId,
     * createdAt, id) instead of using the primary key. With these settings, the number of levels no longer matters.
     * {@code HostTables.jobsAmong} then steers the planner to the primary key.
     */
    private static final String COST_BY_ROWS_ONLY =
            "cpu_operator_cost=0,seq_page_cost=0,random_page_cost=1e-9,cpu_index_tuple_cost=1e-12";

    /**
     * Planner settings that allow only index scans and nested loop joins, so that a query's performance does not depend
     * on table statistics.
     */
    private static final String BY_INDEX =
            "enable_seqscan=off,enable_bitmapscan=off,enable_hashjoin=off,enable_mergejoin=off," + COST_BY_ROWS_ONLY;

    /**
     * The timeouts and server settings for transactions that change Agentset's rows, for example by deleting jobs.
     * These transactions commit without waiting for a synchronous standby, because they would hold their row locks
     * during the wait.
     *
     * <p>Webhooks do wait for the standby. Before sending a webhook, ingest-gc commits a separate transaction with the
     * server's usual {@code synchronous_commit} setting. Commits are replicated in order, so the standby has a job's
     * deletion before the customer is notified.
     */
    public static final TransactionProfile BATCH = new TransactionProfile(
            200, 2_000, 10_000, List.of(BY_INDEX, "plan_cache_mode=force_generic_plan", "synchronous_commit=local"));

    /** The profile for short transactions that read or change a limited number of rows through indexes. */
    public static final TransactionProfile BRIEF = new TransactionProfile(500, 3_000, 10_000, List.of(BY_INDEX));

    /**
     * The profile for queries that scan one range of a table's primary keys. Nested loop joins are disabled. The
     * planner could otherwise choose one after underestimating the number of rows, and the query would then scan the
     * range again for each row.
     */
    public static final TransactionProfile RANGE = new TransactionProfile(
            200,
            3_000,
            10_000,
            List.of("enable_seqscan=off,enable_bitmapscan=off,enable_nestloop=off", COST_BY_ROWS_ONLY));

    /**
     * The timeouts and planner settings for slow queries that read many rows, or large rows, through indexes. Each
     * statement may run for up to ten minutes.
     */
    public static final TransactionProfile LONG_INDEXED =
            new TransactionProfile(200, 600_000, 10_000, List.of(BY_INDEX));

    /**
     * The profile for reports that an operator requests, which may read a large amount of data. It has a long statement
     * timeout and does not restrict the planner.
     */
    public static final TransactionProfile REPORT = new TransactionProfile(200, 600_000, 10_000, List.of());

    /**
     * The timeouts for a transaction that migrates the {@code ingest_gc} schema. Each statement may run for up to a
     * day, but waits only one second for a lock.
     */
    public static final TransactionProfile MIGRATION = new TransactionProfile(1_000, 86_400_000, 10_000, List.of());

    /**
     * The statement that sets a transaction's timeouts and other server settings when the transaction starts. It also
     * makes three adjustments in every transaction:
     *
     * <ul>
     *   <li>Row-level security must not silently hide rows. The statement turns {@code row_security} off, which makes
     *       an affected query fail. The exception is a database with policies for ingest-gc, named {@code ingest_gc*}.
     *       There, row-level security is on, and {@code SchemaHazards} checks that the policies hide no rows.
     *   <li>A server crash must not undo a deletion whose webhook has been sent. If {@code synchronous_commit} is
     *       {@code off}, the statement raises it to {@code local}.
     *   <li>ingest-gc sets its own timeouts, so the statement disables {@code transaction_timeout}.
     * </ul>
     */
    private static final String PROLOGUE = """
            select set_config('row_security', exists (select from pg_policy where polname ^@ 'ingest_gc')::text, true),
                   case current_setting('synchronous_commit') when 'off'
                        then set_config('synchronous_commit', 'local', true) end,
                   case when current_setting('transaction_timeout', true) <> '0'
                        then set_config('transaction_timeout', '0', true) end,
                   (select count(set_config(split_part(setting, '=', 1), split_part(setting, '=', 2), true))
                    from unnest({settings}::text[]) setting)
            """;

    /**
     * The PostgreSQL settings that every transaction uses. Most of them determine how values are converted to and from
     * text. A deleted job's values are saved as text, and must be read back unchanged by whichever session restores the
     * job.
     */
    private static final String ALWAYS = "max_parallel_workers_per_gather=0,jit=off,extra_float_digits=3,"
            + "intervalstyle=postgres,timezone=UTC,lc_monetary=C,array_nulls=on,xmloption=content,"
            + "quote_all_identifiers=off,client_min_messages=warning";

    public Duration statementTimeout() {
        return Duration.ofMillis(statementMillis);
    }

    public TransactionProfile withStatementTimeout(Duration timeout) {
        return new TransactionProfile(lockMillis, (int) timeout.toMillis(), idleMillis, settings);
    }

    /** Returns a copy of this profile whose statement timeout is at most {@code timeLeft} plus two seconds. */
    public TransactionProfile endingWithin(Duration timeLeft) {
        return withStatementTimeout(Durations.min(statementTimeout(), timeLeft.plusSeconds(2)));
    }

    /**
     * Returns the statements that apply this profile, which are sent together with the transaction's first statement.
     * They also set the isolation level to READ COMMITTED, whatever the database's default, because each statement must
     * see everything that was committed before it started.
     */
    public Sql prologue() {
        StringJoiner all = new StringJoiner(",", "{", "}")
                .add("lock_timeout=" + lockMillis)
                .add("statement_timeout=" + statementMillis)
                .add("idle_in_transaction_session_timeout=" + idleMillis)
                .add(ALWAYS);
        settings.forEach(all::add);
        return Sql.of("set transaction isolation level read committed")
                .then(Sql.of(PROLOGUE).with("settings", all.toString()));
    }

    /**
     * Returns how long to wait for a response from the server before treating the connection as lost. The wait is
     * slightly longer than the statement timeout, because a reachable server sends either a result or a timeout error
     * within that timeout.
     */
    int networkTimeoutMillis() {
        return statementMillis + 2_500;
    }
}
