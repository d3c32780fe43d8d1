package ingestgc.run;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.BRIEF;
import static ingestgc.host.HostTables.NAMESPACE;
import static org.jooq.impl.DSL.falseCondition;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.KeysetPager;
import ingestgc.db.Retention;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.erase.DeletedNamespaces;
import ingestgc.erase.Expiry;
import ingestgc.hold.Holds;
import ingestgc.hold.Pause;
import ingestgc.outbox.Endpoints;
import ingestgc.outbox.Outbox;
import ingestgc.rule.ListedIds;
import ingestgc.rule.Scope;
import ingestgc.safety.SafetyChecks;
import ingestgc.sweep.Rejections;
import ingestgc.sweep.ScanCursor;
import ingestgc.time.Deadline;
import ingestgc.watch.ChangeQueue;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jooq.Condition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Performs a run's maintenance: erases expired undo copies and the data of deleted namespaces, and prunes old records.
 * Each task works in short transactions, called steps. If one task fails, the other tasks still run.
 */
final class Maintenance {
    private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);

    private static final int ROWS = 2_000;
    private static final int MIN_STEPS = 20;

    private enum Kind {
        /**
         * A task that erases expired undo copies, or checks which of them are still on hold. Customers are promised
         * this erasure, so the task runs even during a pause, and its failure fails the run.
         */
        EXPIRED_COPIES,
        /**
         * A task that erases the records of namespaces that Agentset has deleted. Its failure fails the run. The task
         * does not run during a pause, when Agentset's tables may be only partly restored.
         */
        DELETED_NAMESPACES,
        PRUNING
    }

    /**
     * Thrown to postpone the rest of a task to a later run, because the task has run out of time or {@link #beginStep}
     * has refused its next step.
     */
    private static final class PostponedException extends RuntimeException {}

    private final Database db;
    private final Retention history;
    private final Scope storedScope;
    private final Condition settingsAreCurrent;
    private final Deadline deadline;
    private Optional<String> reviewedHolds = Optional.empty();
    private Optional<String> failedErasure = Optional.empty();

    Maintenance(Database db, RunSettings settings, Deadline deadline) {
        this.db = db;
        this.history = settings.history();
        this.storedScope = settings.storedScope();
        this.settingsAreCurrent = settings.stored().isCurrent();
        this.deadline = deadline;
    }

    /**
     * Runs all maintenance tasks. Returns the error message of the first erasure task that failed, or empty if none
     * failed. The failure of a pruning task is only logged.
     */
    Optional<String> run(UUID run) {
        task("reviewing what holds preserve", Kind.EXPIRED_COPIES, (executor, time) -> {
            RunStore.Review last = RunStore.lastReview(db, Expiry.STATE_OF_HOLDS);
            if (last.isCurrent() || Expiry.reviewPreserved(executor, time)) {
                reviewedHolds = Optional.of(last.holds());
            }
        });
        eraseDeletedNamespaces();
        drainOldestFirst("erasing expired copies", Kind.EXPIRED_COPIES, Expiry.COPIES);
        drainOldestFirst("pruning collected jobs", Kind.PRUNING, Expiry.history(history));
        drainOldestFirst("pruning deliveries", Kind.PRUNING, Outbox.prune(history));
        // Record the review only now, after the tasks that mark rows as preserved. A hold placed since the review may
        // have preserved rows and may end before the next run, which must then review the rows again.
        task(
                "recording that review",
                Kind.EXPIRED_COPIES,
                (executor, time) -> RunStore.storeReview(run, reviewedHolds, Expiry.STATE_OF_HOLDS)
                        .run(db));
        task(
                "pruning owners",
                Kind.PRUNING,
                (executor, time) -> forAllOwners(
                        owners -> DeletedNamespaces.pruneUnused(owners).run(executor)));
        prune("batches", CommitResolver.prune(history.length()));
        prune("runs", RunStore.prune(history, run));
        prune("cursors", ScanCursor.prune(history.length()));
        prune("holds", Holds.prune());
        prune("listed ids", ListedIds.prune(storedScope, history.length()));
        prune("endpoints", Endpoints.prune());
        prune("rejections", Rejections.forgetDeletedJobs());
        prune("the notes of a watch that was removed", ChangeQueue.pruneAfterUnwatch());
        return failedErasure;
    }

    /**
     * Erases the records of namespaces that Agentset has deleted. The task may take {@link #MIN_STEPS} steps even after
     * its deadline, so that every run makes progress.
     */
    private void eraseDeletedNamespaces() {
        String name = "erasing what deleted namespaces left";
        task(name, Kind.DELETED_NAMESPACES, (executor, time) -> {
            SafetyChecks.requireVisible(executor, NAMESPACE);
            AtomicInteger steps = new AtomicInteger();
            DeletedNamespaces deleted = new DeletedNamespaces(db, tx -> {
                if (steps.incrementAndGet() > MIN_STEPS && time.isOver()) {
                    throw new PostponedException();
                }
                beginStep(tx, name, Kind.DELETED_NAMESPACES);
            });
            forAllOwners(deleted::eraseAmong);
        });
    }

    /**
     * Pages through the namespaces in {@code ingest_gc.owner}, and calls {@code work} with a condition that selects
     * each page. Only cancellation ends the loop early, not the deadline, so that the end of the table is also reached.
     * The cost is one index lookup per namespace.
     */
    private void forAllOwners(Consumer<Condition> work) {
        new KeysetPager(db, KNOWN_OWNER, KNOWN_OWNER.NAMESPACE_ID, KeysetPager.START)
                .forEach(deadline.untilCancelled(), window -> work.accept(window.contains(KNOWN_OWNER.NAMESPACE_ID)));
    }

    private void drainOldestFirst(String name, Kind kind, Sql step) {
        task(name, kind, (executor, time) -> AdaptiveSteps.withMaxRows(ROWS).drainOldestFirst(executor, step, time));
    }

    private void prune(String what, Sql step) {
        task(
                "pruning " + what,
                Kind.PRUNING,
                (executor, time) -> AdaptiveSteps.withMaxRows(ROWS).drain(executor, step, time));
    }

    /**
     * Runs one maintenance task, allowing it half of the remaining time. A database failure is logged or recorded
     * instead of thrown. The task is skipped if the run has been cancelled or has stopped retrying after an outage.
     */
    private void task(String name, Kind kind, BiConsumer<SqlExecutor, Deadline> work) {
        try {
            if (!deadline.isCancelled() && !db.recovery().hasGivenUp()) {
                SqlExecutor steps = sql -> db.transaction(BRIEF, tx -> {
                    beginStep(tx, name, kind);
                    return tx.andCommit().execute(sql);
                });
                work.accept(steps, deadline.half());
            }
        } catch (PostponedException e) {
            LOG.debug("{} was postponed to a later run", name);
        } catch (DatabaseException | GaveUpException e) {
            String problem = name + " failed, and the next run will try again: " + e.getMessage();
            if (kind == Kind.PRUNING || failedErasure.isPresent()) {
                LOG.error("{}", problem);
            } else {
                failedErasure = Optional.of(problem);
            }
        }
    }

    /**
     * Checks, at the start of a step's transaction, that the task may continue. The task is postponed if the stored
     * settings have changed, another run is performing the same task, or a pause applies to this kind of task.
     *
     * <p>This method also takes {@linkplain Pause#TAKE_SHARED_LOCK the shared advisory lock}. The {@code pause},
     * {@code hold} and {@code settings} commands therefore wait for the step to finish, and the next step sees their
     * change.
     */
    private void beginStep(SqlExecutor tx, String task, Kind kind) {
        Sql mayContinue = Sql.of("""
                select pg_try_advisory_xact_lock(hashtext('ingest_gc'), hashtext({task}))
                   and not {paused} and {settingsAreCurrent}""")
                .with("settingsAreCurrent", settingsAreCurrent)
                .with("task", task)
                .with("paused", kind == Kind.EXPIRED_COPIES ? falseCondition() : Pause.IS_ON);
        if (!Pause.TAKE_SHARED_LOCK.then(mayContinue).one(tx, Boolean.class)) {
            throw new PostponedException();
        }
    }
}
