package ingestgc.batch;

import ingestgc.batch.BatchOutcome.Failed;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.db.Transaction;
import ingestgc.db.TransactionProfile;
import ingestgc.host.JobColumns;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Sends a batch through a block such as {@code sql/collect.sql}, as one message, and says how it ended. The batch takes
 * effect at most once, even if its COMMIT is lost. Threads may share a runner.
 */
public final class BatchRunner {
    /** What a batch does to Agentset's jobs: it deletes them, or puts them back. */
    public interface Block {
        /** In a few words, for whoever finds the statement in the server. */
        String purpose();

        /**
         * Its steps within {@code sql/batch.sql}, for a table with these columns. They may have the part
         * {@code waitForOwner}.
         */
        Sql steps(JobColumns columns);

        /** What it reads besides the input that every batch has, by the name of the setting. */
        Map<String, Object> input(Batch batch);

        /** Stores values that must be in no statement's text. They are sent before the batch, as bound values. */
        default Optional<Sql> privateInput() {
            return Optional.empty();
        }
    }

    private static final Batch NO_JOBS = new Batch(List.of(), Optional.empty());

    private record Rendered(JobColumns columns, Sql block) {}

    private final Database db;
    private final CommitResolver commits;
    private final Block block;
    private volatile @Nullable Rendered rendered;

    /** The SQLSTATEs of which a rehearsal has shown that they came from the jobs. */
    private final Set<String> statesOfJobs = ConcurrentHashMap.newKeySet();

    public BatchRunner(CommitResolver commits, Block block) {
        this.db = commits.db();
        this.commits = commits;
        this.block = block;
    }

    /** A locked table, whether ours or Agentset's, is retried like an outage. */
    public BatchOutcome run(Batch batch) {
        try {
            return commits.once(id -> attempt(id, batch), BlockResult::committed);
        } catch (DatabaseException e) {
            if (!e.isStatementFailure()) {
                throw e;
            }
            return new Failed(e.getMessage(), e.kind() == ErrorKind.TIMEOUT, Optional.empty());
        }
    }

    private BatchOutcome attempt(UUID id, Batch batch) {
        long start = System.nanoTime();
        Sql message = statements(id, batch).then(Sql.of("commit"));
        BlockResult result = db.pool().transaction(profile(batch), tx -> send(tx, message));
        if (result.columnsChanged()) {
            rendered = null;
            return attempt(id, batch);
        } else if (result.wasRejected() && !statesOfJobs.contains(result.errorState())) {
            rehearse(tx -> {});
            statesOfJobs.add(result.errorState());
        }
        BatchOutcome outcome = result.outcome(batch);
        if (outcome instanceof Failed failed && failed.timedOut()) {
            db.recovery().countTimeout(start);
        }
        return outcome;
    }

    /**
     * Runs every statement of the block on no jobs, and rolls back. If that fails, every batch would, so it throws. The
     * error's text can then quote no customer's row.
     *
     * @param first is run in the same transaction, and rolled back too
     */
    public void rehearse(Consumer<SqlExecutor> first) {
        Sql message = statements(UUID.randomUUID(), NO_JOBS).then(Sql.of("rollback"));
        BlockResult result = db.pool().rehearsal(profile(NO_JOBS), tx -> {
            first.accept(tx);
            return send(tx, message);
        });
        if (result.columnsChanged()) {
            rendered = null;
            rehearse(first);
        } else if (result.wasRejected()) {
            throw result.rehearsalException();
        } else {
            result.outcome(NO_JOBS);
        }
    }

    private TransactionProfile profile(Batch batch) {
        return TransactionProfile.BATCH
                .withStatementTimeout(batch.timeout())
                .endingWithin(db.recovery().timeLeft());
    }

    private BlockResult send(Transaction tx, Sql message) {
        block.privateInput().ifPresent(input -> input.run(tx));
        return message.one(tx.asOneMessage(block.purpose()), BlockResult.class);
    }

    /**
     * The input, the block, and the query for its result. The server does not normalise a block's text, so whatever
     * differs from batch to batch is in the input.
     */
    public Sql statements(UUID id, Batch batch) {
        Rendered known = rendered;
        if (known == null) {
            JobColumns columns = JobColumns.read(db.pool().withoutRetries());
            known = new Rendered(columns, render(block, columns).inlined());
            rendered = known;
        }
        boolean rehearsal = batch.jobs().isEmpty();
        Collection<List<Candidate>> namespaces = Batch.byNamespace(batch.jobs());
        // A rehearsal gets one namespace of no jobs, so that the block's loop runs.
        Function<Function<List<Candidate>, String>, List<String>> each = value ->
                rehearsal ? List.of("0") : namespaces.stream().map(value).toList();
        Map<String, Object> input = new TreeMap<>(block.input(batch));
        input.putAll(Map.of(
                "batch", id,
                "run", commits.run(),
                "rehearsal", rehearsal,
                "columns", known.columns().names(),
                "jobs", batch.jobs().stream().map(Candidate::id).toList(),
                "namespaces", each.apply(jobs -> jobs.get(0).namespace()),
                "organizations", each.apply(jobs -> jobs.get(0).organization()),
                "sizes", each.apply(jobs -> Integer.toString(jobs.size())),
                "awaited",
                        batch.awaitedOwner()
                                .map(owner -> List.of(owner.kind().label(), owner.id()))
                                .orElse(List.of())));
        List<Sql> settings = input.entrySet().stream()
                .map(setting -> Sql.of("set_config({name}, {value}::text, true)")
                        .with("name", "ingest_gc." + setting.getKey())
                        .with("value", setting.getValue()))
                .toList();
        // num_nulls only keeps the values from being sent back.
        return Sql.of("select num_nulls({settings})")
                .with("settings", Sql.list(settings))
                .then(known.block())
                .then(BlockResult.QUERY);
    }

    /** The whole DO statement. */
    public static Sql render(Block block, JobColumns columns) {
        return Sql.of(Sql.textOf("batch.sql"))
                .with("steps", block.steps(columns).with("waitForOwner", Sql.of(Sql.textOf("batch-wait.sql"))))
                .with("hasPrivateInput", block.privateInput().isPresent());
    }
}
