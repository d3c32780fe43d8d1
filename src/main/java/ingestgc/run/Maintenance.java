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
         * The tasks that get expired undo copies erased. An undo copy is the data saved from a deleted job so that the
         * job can be restored. Operators can postpone erasure with a hold, so the tasks include checking for holds that
         * have ended.
         *
         * <p>Customers are promised that undo copies are erased on time. These tasks therefore run even while ingest-gc
         * is paused. If one of them fails, the run fails.
         */
        EXPIRED_COPIES,
        /**
         * A task that erases the customer data that ingest-gc keeps for namespaces that Agentset has deleted. If the
         * task fails, the run fails. The task is skipped while ingest-gc is paused, because an operator may be
         * restoring a backup, and a namespace that is not yet restored would appear to be deleted.
         */
        DELETED_NAMESPACES,
        PRUNING
    }

    /**
     * Thrown to postpone the rest of a maintenance task to a later run, because the task has run out of time or
     * {@link #beginStep} has found that it must not continue.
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
     * Runs all maintenance tasks. Returns the error message of the first task that failed to erase customer data, or
     * empty if there was no such failure. The failure of a task that only prunes old records is logged instead.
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
        // The tasks above mark an expired row as preserved if a hold protects it, so record the review of such rows
        // only after them. If a hold was placed after the review, the review is not recorded. That hold may have
        // protected more rows and may end before the next run, which must then review the rows again.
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
     * Erases the customer data that ingest-gc keeps for namespaces that Agentset has deleted. The first
     * {@link #MIN_STEPS} transactions run even if the task's deadline has passed, so that every run makes progress.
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
     * Calls {@code work} for each page of the namespaces in which ingest-gc has deleted jobs. {@code work} receives a
     * condition that selects the page's rows in {@code ingest_gc.owner}. The cost is one index lookup per namespace.
     *
     * <p>This method ignores the time limit for maintenance, and stops early only if the run is cancelled. Every call
     * starts again at the first page. With a time limit, the last pages might never be reached.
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
     * Checks that a maintenance task may continue. Call this method at the start of each of the task's transactions. It
     * throws {@link PostponedException} in any of these cases:
     *
     * <ul>
     *   <li>The settings stored in the database have changed.
     *   <li>Another run is performing the same task.
     *   <li>An operator has paused ingest-gc. Tasks of the kind {@link Kind#EXPIRED_COPIES} ignore a pause.
     * </ul>
     *
     * <p>This method also makes the {@code pause}, {@code hold} and {@code settings} commands wait until the
     * transaction ends, by taking {@linkplain Pause#TAKE_SHARED_LOCK an advisory lock}. The task's next transaction
     * then sees the operator's change.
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
