package ingestgc.db;

import ingestgc.time.Durations;
import java.time.Duration;
import java.util.List;
import java.util.StringJoiner;

/**
 * The timeouts and planner settings that a transaction sets for itself. They end with the transaction, because a pooler
 * may hand our session to Agentset next. Every wait for a row of Agentset's is shorter than PostgreSQL's deadlock
 * timeout of 1 s, so we give up before Agentset could be chosen as the victim.
 *
 * @param settings others, each as name=value
 */
public record TransactionProfile(int lockMillis, int statementMillis, int idleMillis, List<String> settings) {
    /**
     * After ANALYZE on a table of dead rows, the planner expects one row from any index. To find a job by its id, it
     * may then read all of the index on (namespaceId, createdAt, id), which is a level shallower than the primary key.
     * With pages almost free the two cost the same, and {@code HostTables.jobsAmong} makes the primary key win.
     * Elsewhere the fewest pages still win.
     */
    private static final String COST_BY_ROWS_ONLY =
            "cpu_operator_cost=0,seq_page_cost=0,random_page_cost=1e-9,cpu_index_tuple_cost=1e-12";

    /** The planner has only index scans and nested loops, whose cost does not depend on the statistics. */
    private static final String BY_INDEX =
            "enable_seqscan=off,enable_bitmapscan=off,enable_hashjoin=off,enable_mergejoin=off," + COST_BY_ROWS_ONLY;

    /**
     * Changes Agentset's rows. A commit keeps its locks while it waits for a standby, so this one does not wait. A
     * webhook's claim commits later under the administrator's setting, so no webhook leaves before the standby has its
     * deletion.
     */
    public static final TransactionProfile BATCH = new TransactionProfile(
            200, 2_000, 10_000, List.of(BY_INDEX, "plan_cache_mode=force_generic_plan", "synchronous_commit=local"));

    /** Looks up or changes a bounded number of rows. */
    public static final TransactionProfile BRIEF = new TransactionProfile(500, 3_000, 10_000, List.of(BY_INDEX));

    /** Reads one key range. A nested loop that expected few rows would read the range once for each of them. */
    public static final TransactionProfile RANGE = new TransactionProfile(
            200,
            3_000,
            10_000,
            List.of("enable_seqscan=off,enable_bitmapscan=off,enable_nestloop=off", COST_BY_ROWS_ONLY));

    /** Reads through indexes, for as long as the number or the size of the rows makes that take. */
    public static final TransactionProfile LONG_INDEXED =
            new TransactionProfile(200, 600_000, 10_000, List.of(BY_INDEX));

    /** Answers a person's question, however much reading that takes. */
    public static final TransactionProfile REPORT = new TransactionProfile(200, 600_000, 10_000, List.of());

    /** Changes our own schema. */
    public static final TransactionProfile MIGRATION = new TransactionProfile(1_000, 86_400_000, 10_000, List.of());

    /**
     * Each statement must see what was committed before it, whatever the database's default isolation. Row-level
     * security raises an error where it would hide rows, unless a policy was made for us, in which case the safety
     * checks examine that policy. Commits are flushed to disk, so that a crash cannot undo a deletion whose webhook was
     * sent. Our own timeouts replace the role's {@code transaction_timeout}.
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
     * Values are written as text and read from it in one way, so that a copy of a job means the same in every session.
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

    /** The same profile, but no statement outlasts this time by more than two seconds. */
    public TransactionProfile endingWithin(Duration timeLeft) {
        return withStatementTimeout(Durations.min(statementTimeout(), timeLeft.plusSeconds(2)));
    }

    /** The statements that apply the profile. They are sent together with the transaction's first statement. */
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

    /** If the server is silent for this long, the network is down, since the statement would have timed out by then. */
    int networkTimeoutMillis() {
        return statementMillis + 2_500;
    }
}
