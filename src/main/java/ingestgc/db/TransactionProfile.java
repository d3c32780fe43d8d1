package ingestgc.db;

import ingestgc.time.Durations;
import java.time.Duration;
import java.util.List;
import java.util.StringJoiner;

/**
 * The timeouts and planner settings that a transaction sets for itself. They end with the transaction, because a
 * pooler may hand our session to Agentset next. Every wait for a row of Agentset's is shorter than PostgreSQL's
 * deadlock timeout of 1 s, so we give up before Agentset could be chosen as the victim.
 *
 * @param plansOff the kinds of plan that the planner may not use
 */
public record TransactionProfile(int lockMillis, int statementMillis, int idleMillis, List<String> plansOff) {
    /**
     * With these plans off, the planner has only index scans and nested loops, whose cost does not depend on the
     * statistics.
     */
    private static final List<String> BY_INDEX =
            List.of("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin");

    /** Changes a batch of Agentset's jobs. */
    public static final TransactionProfile BATCH = new TransactionProfile(200, 2_000, 1_000, BY_INDEX);

    /** Looks up or changes a bounded number of rows. */
    public static final TransactionProfile BRIEF = new TransactionProfile(500, 3_000, 3_000, BY_INDEX);

    /** Reads one key range. A nested loop that expected few rows would read the range once for each of them. */
    public static final TransactionProfile RANGE = new TransactionProfile(
            200, 3_000, 10_000, List.of("enable_seqscan", "enable_bitmapscan", "enable_nestloop"));

    /** Reads through indexes, for as long as the number or the size of the rows makes that take. */
    public static final TransactionProfile LONG_INDEXED = new TransactionProfile(200, 600_000, 10_000, BY_INDEX);

    /** Answers a person's question, however much reading that takes. */
    public static final TransactionProfile REPORT = new TransactionProfile(200, 600_000, 10_000, List.of());

    /** Changes our own schema. */
    public static final TransactionProfile MIGRATION = new TransactionProfile(1_000, 86_400_000, 10_000, List.of());

    /**
     * Each statement must see what was committed before it, whatever the database's default isolation. Row-level
     * security raises an error where it would hide rows, unless a policy was made for us, in which case the safety
     * checks examine that policy. Commits are flushed to disk, so that a crash cannot undo a deletion whose webhook was
     * sent. Where the default is not to wait for a standby, we do not either, since a commit keeps its locks while it waits.
     */
    private static final String PROLOGUE = """
            set transaction isolation level read committed;
            select set_config('row_security', exists (select from pg_policy where polname ^@ 'ingest_gc')::text, true),
                   case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'local', true) end,
                   (select count(set_config(split_part(setting, '=', 1), split_part(setting, '=', 2), true))
                    from unnest({settings}::text[]) setting)
            """;

    /** Values are written as text and read from it in one way, so that a copy of a job means the same in every session. */
    private static final String ALWAYS = "max_parallel_workers_per_gather=0,jit=off,extra_float_digits=3,"
            + "intervalstyle=postgres,timezone=UTC,lc_monetary=C,array_nulls=on,xmloption=content";

    /**
     * After ANALYZE on a table of dead rows, the planner expects one row from any index, and may read a whole secondary
     * index to find an id. With pages almost free, indexes that fetch as many rows tie, and a useful order breaks the
     * tie: see {@code HostTables.jobsAmong}. Where no order is useful, the fewest pages still win.
     */
    private static final String COST_BY_ROWS_ONLY =
            "cpu_operator_cost=0,seq_page_cost=0,random_page_cost=1e-9,cpu_index_tuple_cost=1e-12";

    public Duration statementTimeout() {
        return Duration.ofMillis(statementMillis);
    }

    public TransactionProfile withStatementTimeout(Duration timeout) {
        return new TransactionProfile(lockMillis, (int) timeout.toMillis(), idleMillis, plansOff);
    }

    /** The same profile, but no statement outlasts this time by more than two seconds. */
    public TransactionProfile endingWithin(Duration timeLeft) {
        return withStatementTimeout(Durations.min(statementTimeout(), timeLeft.plusSeconds(2)));
    }

    /** The statements that apply the profile. They are sent together with the transaction's first statement. */
    public Sql prologue() {
        StringJoiner settings = new StringJoiner(",", "{", "}")
                .add("lock_timeout=" + lockMillis)
                .add("statement_timeout=" + statementMillis)
                .add("idle_in_transaction_session_timeout=" + idleMillis)
                .add(plansOff.isEmpty() ? ALWAYS : ALWAYS + "," + COST_BY_ROWS_ONLY);
        plansOff.forEach(plan -> settings.add(plan + "=off"));
        return Sql.of(PROLOGUE).with("settings", settings.toString());
    }

    /** If the server is silent for this long, the network is down, since the statement would have timed out by then. */
    int networkTimeoutMillis() {
        return statementMillis + 1_500;
    }
}
