package ingestgc.db;

import java.util.List;

/**
 * The limits that a transaction sets for itself. They are all local to it, because a pooler hands our session to the
 * host next. The planner is left only the plans whose cost is bounded whatever the statistics say.
 */
public enum Limits {
    /** Holds the host's rows: it gives way well before the host's deadlock check (1 s), and so does a frozen client. */
    HOLDING(200, 2_000, 1_000, "enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin"),
    /** Looks up or changes a bounded number of rows, by index. */
    BRIEF(1_000, 3_000, 3_000, "enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin"),
    /** Reads one key range. A nested loop that expected few rows would read the range once for each of them. */
    RANGE(1_000, 3_000, 10_000, "enable_seqscan", "enable_bitmapscan", "enable_nestloop"),
    /** Answers a person's question, however much reading that takes. */
    REPORT(1_000, 600_000, 10_000);

    /**
     * Each statement must see what was committed before it, whatever the database's default isolation. With
     * row_security off, a policy that would hide rows raises an error instead. Commits are synchronous, so that a crash
     * cannot take back one whose webhook has left.
     */
    private static final String PROLOGUE = """
            set transaction isolation level read committed;
            select count(set_config(name, 'off', true)), set_config('lock_timeout', {lock}, true),
                   set_config('statement_timeout', {statement}, true),
                   set_config('idle_in_transaction_session_timeout', {idle}, true),
                   set_config('max_parallel_workers_per_gather', '0', true),
                   case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end
            from unnest({plans} || array['jit', 'row_security']) name
            """;

    private final int lockMillis;
    private final int statementMillis;
    private final int idleMillis;

    @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable.
    private final List<String> plans;

    Limits(int lockMillis, int statementMillis, int idleMillis, String... plans) {
        this.lockMillis = lockMillis;
        this.statementMillis = statementMillis;
        this.idleMillis = idleMillis;
        this.plans = List.of(plans);
    }

    Sql prologue() {
        return Sql.of(PROLOGUE)
                .with("lock", Integer.toString(lockMillis))
                .with("statement", Integer.toString(statementMillis))
                .with("idle", Integer.toString(idleMillis))
                .with("plans", plans);
    }

    /** Silence for this long means that the network is gone, since the server would have timed out by itself. */
    int patienceMillis() {
        return statementMillis + 1_500;
    }
}
