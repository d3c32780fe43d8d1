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
 * Runs the transaction that deletes or restores a batch of jobs, and returns its outcome. The whole transaction is sent
 * to the server as one message, which contains the input values, a PL/pgSQL block such as {@code sql/collect.sql}, and
 * the COMMIT. A batch takes effect at most once, even if the response to its COMMIT is lost. This class is thread-safe.
 */
public final class BatchRunner {
    /**
     * The PL/pgSQL code that processes one batch of jobs, together with its input values. One implementation deletes
     * jobs, and the other restores them.
     */
    public interface Block {
        /**
         * Returns a short description of what the PL/pgSQL code does, such as "delete a batch of empty ingest jobs".
         * The description is sent as an SQL comment, so that an administrator can identify the statement on the server.
         */
        String purpose();

        /**
         * Returns the PL/pgSQL statements that delete or restore the jobs, for insertion into the template
         * {@code sql/batch.sql}. The statements may contain the placeholder {@code waitForOwner}. It is replaced with
         * {@code sql/batch-wait.sql}, which waits for the lock on a namespace's or organization's row.
         *
         * @param columns the current columns of the {@code ingest_job} table
         */
        Sql steps(JobColumns columns);

        /**
         * Returns the input values that are specific to deleting or to restoring {@code batch}. The PL/pgSQL code reads
         * each value with {@code current_setting('ingest_gc.KEY')}. The map need not contain the job ids or other
         * common values, because {@link BatchRunner} adds those.
         */
        Map<String, Object> input(Batch batch);

        /**
         * Returns a statement that sends sensitive input to the server, or empty if there is no such input. For
         * example, the values of {@code restore --set} may contain customer data. The statement uses bind parameters,
         * so the values never appear in SQL text. It runs first in the batch's transaction, and stores the values for
         * the later statements to read.
         */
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

    /**
     * The SQLSTATEs of errors that are known to be caused by particular jobs, rather than by a problem that affects
     * every batch. When a batch fails with a new SQLSTATE, {@link #rehearse} runs the same statements with an empty
     * list of jobs. If they succeed, the SQLSTATE is added to this set.
     */
    private final Set<String> jobSpecificSqlStates = ConcurrentHashMap.newKeySet();

    public BatchRunner(CommitResolver commits, Block block) {
        this.db = commits.db();
        this.commits = commits;
        this.block = block;
    }

    /**
     * Runs {@code batch} in one transaction and returns its outcome. The batch is retried if the database is
     * unreachable, or if a table that it needs is locked, whether in Agentset's schema or in {@code ingest_gc}.
     */
    public BatchOutcome run(Batch batch) {
        try {
            return commits.applyOnce(id -> attempt(id, batch), BlockResult::committed);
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
        } else if (result.wasRejected() && !jobSpecificSqlStates.contains(result.errorState())) {
            rehearse(tx -> {});
            jobSpecificSqlStates.add(result.errorState());
        }
        BatchOutcome outcome = result.outcome(batch);
        if (outcome instanceof Failed failed && failed.timedOut()) {
            db.recovery().countTimeout(start);
        }
        return outcome;
    }

    /**
     * Tests the PL/pgSQL code that processes a batch, by running all of its statements with an empty list of jobs and
     * then rolling back. If this test fails, every batch would fail, so an exception is thrown. The exception can
     * safely include the server's error text, because the test involves no customer's row.
     *
     * @param first an action to run before the test in the same transaction, which is also rolled back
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
     * Returns the three statements that run {@code batch}: one that sets the input values, the DO block, and a query
     * for the result. All values that vary between batches are passed as input, so the text of the DO block stays the
     * same. Otherwise, PostgreSQL's statement statistics would gain a separate entry for every batch.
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
        // rehearse passes no jobs. Supply one dummy namespace, so that the PL/pgSQL loop over namespaces still runs.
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
        // The call to num_nulls only prevents the server from sending the values back.
        return Sql.of("select num_nulls({settings})")
                .with("settings", Sql.list(settings))
                .then(known.block())
                .then(BlockResult.QUERY);
    }

    /**
     * Returns the DO statement that processes a batch of jobs. It is built by inserting the PL/pgSQL code of
     * {@code block} into the template {@code sql/batch.sql}.
     */
    public static Sql render(Block block, JobColumns columns) {
        return Sql.of(Sql.textOf("batch.sql"))
                .with("steps", block.steps(columns).with("waitForOwner", Sql.of(Sql.textOf("batch-wait.sql"))))
                .with("hasPrivateInput", block.privateInput().isPresent());
    }
}
