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
     * Planner settings that make a plan's cost depend almost entirely on its number of rows. Page reads keep a tiny
     * cost, so that the plan that reads the fewest pages wins a tie.
     *
     * <p>These settings prevent a bad plan when ANALYZE has found only dead rows in the job table. The planner then
     * expects any index scan to return one row, and prefers the index with the fewest levels. To find a job by id, it
     * may therefore scan the whole index on (namespaceId, createdAt, id) instead of using the primary key. These
     * settings make the two indexes cost the same, and the condition built by {@code HostTables.jobsAmong} breaks the
     * tie in favour of the primary key.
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
     * The profile for transactions that change Agentset's rows. These transactions commit without waiting for a
     * synchronous standby, because they would hold their row locks during the wait.
     *
     * <p>Even so, a webhook about a deleted job is never sent before the standby has the deletion. Each webhook is
     * first reserved for sending in a later transaction, which uses the server's configured {@code synchronous_commit}.
     * That transaction waits until the standby has received it and all earlier commits.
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

    /** The profile for index-based queries that may take a long time because they read many rows or large rows. */
    public static final TransactionProfile LONG_INDEXED =
            new TransactionProfile(200, 600_000, 10_000, List.of(BY_INDEX));

    /**
     * The profile for reports that an operator requests, which may read a large amount of data. It has a long statement
     * timeout and does not restrict the planner.
     */
    public static final TransactionProfile REPORT = new TransactionProfile(200, 600_000, 10_000, List.of());

    /** The profile for migrations of the {@code ingest_gc} schema. */
    public static final TransactionProfile MIGRATION = new TransactionProfile(1_000, 86_400_000, 10_000, List.of());

    /**
     * The statement that applies a profile's settings at the start of a transaction. It also overrides three server
     * settings.
     *
     * <p>It turns {@code row_security} off, so that a query fails if row-level security would hide rows from it. The
     * setting is turned on instead if the database has a policy whose name starts with {@code ingest_gc}. In that case,
     * {@code SchemaHazards} checks that the policies hide no rows.
     *
     * <p>It raises {@code synchronous_commit} from {@code off} to {@code local}, so that a server crash cannot undo a
     * deletion whose webhook has been sent.
     *
     * <p>It disables {@code transaction_timeout}, because the profile's own timeouts apply instead.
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
     * The server settings that every transaction uses, regardless of its profile. Most of them determine how values are
     * converted to and from text. A deleted job's values are saved as text, and must be read back unchanged by
     * whichever session restores the job.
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
