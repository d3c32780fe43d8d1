package ingestgc.sweep;

import static java.util.stream.Collectors.toSet;

import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.IdKind;
import ingestgc.host.JobColumns;
import ingestgc.lease.LeaseLostException;
import ingestgc.safety.SafetyChecks;
import ingestgc.sweep.Batch.Owner;
import ingestgc.sweep.BatchOutcome.Committed;
import ingestgc.sweep.BatchOutcome.Failed;
import ingestgc.sweep.BatchOutcome.OwnersBusy;
import ingestgc.sweep.SweepResult.NegativeCounter;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Sends a batch as one message and says how it ended. The batch takes effect at most once, even if its COMMIT is lost.
 * Threads may share a runner.
 */
public final class BatchRunner {
    /** A batch that waited for an owner keeps that row locked, so each of its statements gets only this long. */
    private static final Duration TIMEOUT_WITH_COUNTERS_LOCKED = Duration.ofMillis(200);

    /** What a batch does to Agentset's jobs: it deletes them, or puts them back. */
    public interface Statements {
        /** The transaction from its table locks to its COMMIT, for a table with these columns. */
        Sql render(UUID run, JobColumns columns);

        /**
         * Stores values that must stay out of the server's log, which gets the whole message if the batch is rolled
         * back. They are sent before it, as bound values.
         */
        default Optional<Sql> privateInput() {
            return Optional.empty();
        }
    }

    private record Rendered(JobColumns columns, Sql statements) {}

    private record CommitResult(
            List<String> namespaceIds, List<Integer> jobs, long queued, long nanos, List<String> negatives) {}

    private final Database db;
    private final UUID run;
    private final Statements statements;
    private @Nullable Rendered rendered;

    public BatchRunner(Database db, UUID run, Statements statements) {
        this.db = db;
        this.run = run;
        this.statements = statements;
    }

    /** A locked table, whether ours or Agentset's, is retried like an outage. */
    public BatchOutcome run(Batch batch) {
        try {
            return CommitResolver.once(
                    db,
                    run,
                    id -> send(id, batch),
                    recorded -> committed(new CommitResult(
                            recorded.namespaceIds(), recorded.jobs(), recorded.queued(), 0, List.of())));
        } catch (DatabaseException e) {
            if (!e.isStatementFailure()) {
                throw e;
            }
            return new Failed(e);
        }
    }

    private BatchOutcome send(UUID id, Batch batch) {
        Rendered message = render();
        Duration timeout = batch.ownerToAwait().isPresent() ? TIMEOUT_WITH_COUNTERS_LOCKED : batch.timeout();
        TransactionProfile profile = TransactionProfile.BATCH
                .withStatementTimeout(timeout)
                .endingWithin(db.recovery().timeLeft());
        Sql sql = DeleteTransaction.input(id, batch, message.columns()).then(message.statements());
        try {
            return committed(db.pool().transaction(profile, tx -> {
                statements.privateInput().ifPresent(input -> input.run(tx));
                return sql.one(tx.endingInCommit(), CommitResult.class);
            }));
        } catch (DatabaseException e) {
            if (e.kind() == ErrorKind.OWN_CHECK_FAILED) {
                return aborted(e.getMessage().split(" ", 2), id, batch);
            }
            // The tables were locked first, so a later lock timeout comes from a trigger that one of these jobs fired.
            throw e.kind() == ErrorKind.CONTENTION ? new DatabaseException(ErrorKind.TIMEOUT, e.getMessage()) : e;
        }
    }

    /** One of the transaction's own checks rolled it back. Its message is the check's name, and then any detail. */
    private BatchOutcome aborted(String[] message, UUID id, Batch batch) {
        return switch (message[0]) {
            case "busy" ->
                new OwnersBusy(
                        message.length == 1 ? Set.of(batch.ownerToAwait().orElseThrow()) : owners(message[1], batch));
            case "columns-changed" -> {
                forgetColumns();
                yield send(id, batch);
            }
            case "locked" ->
                throw new DatabaseException(
                        ErrorKind.CONTENTION, "a table or one of our rows is locked: " + message[1]);
            case "lease-lost" -> throw new LeaseLostException();
            case "paused" -> throw new SweepStoppedException(StopReason.PAUSED);
            case "unsafe" -> throw SafetyChecks.refusal(message[1]);
            default -> throw new DatabaseException(ErrorKind.REJECTED, "SQLSTATE GC000, raised by a trigger");
        };
    }

    /** "n2 o5" is the second namespace of the batch, and the organization of the fifth. */
    private static Set<Owner> owners(String positions, Batch batch) {
        List<Candidate> namespaces = batch.oneOfEachNamespace();
        return Stream.of(positions.split(" ", -1))
                .map(position -> {
                    Candidate job = namespaces.get(Integer.parseInt(position.substring(1)) - 1);
                    return position.startsWith("n") ? job.namespaceOwner() : job.organizationOwner();
                })
                .collect(toSet());
    }

    private static Committed committed(CommitResult result) {
        Map<String, Integer> jobs = new HashMap<>();
        for (int i = 0; i < result.jobs().size(); i++) {
            jobs.put(result.namespaceIds().get(i), result.jobs().get(i));
        }
        List<NegativeCounter> negatives = result.negatives().stream()
                .map(text -> text.split(" ", 3))
                .map(parts -> new NegativeCounter(
                        IdKind.valueOf(parts[0].toUpperCase(Locale.ROOT)), parts[2], Long.parseLong(parts[1])))
                .toList();
        return new Committed(jobs, result.queued(), negatives, Duration.ofNanos(result.nanos()));
    }

    /** The statements are rendered once, and again only when the columns have changed. */
    private synchronized Rendered render() {
        if (rendered == null) {
            JobColumns columns = JobColumns.read(db.pool().withoutRetries());
            rendered = new Rendered(columns, statements.render(run, columns));
        }
        return rendered;
    }

    private synchronized void forgetColumns() {
        rendered = null;
    }
}
