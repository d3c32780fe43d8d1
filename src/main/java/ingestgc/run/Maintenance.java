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

/** Erases and prunes what has expired, in short steps. A task that fails stops none of the others. */
final class Maintenance {
    private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);

    private static final int ROWS = 2_000;
    private static final int MIN_STEPS = 20;

    private enum Kind {
        /**
         * Erases expired copies. That is a promise to customers, so it goes on during a pause, and its failure fails
         * the run.
         */
        EXPIRED_COPIES,
        /**
         * Erases what deleted namespaces left. Its failure fails the run too, but it stops during a pause, when
         * Agentset's tables may be half restored.
         */
        DELETED_NAMESPACES,
        PRUNING
    }

    /** Ends a task between two steps: its time is over, or {@link #beginStep} has refused the next step. */
    private static final class PostponedException extends RuntimeException {}

    private final Database db;
    private final Retention history;
    private final Scope storedLists;
    private final Condition settingsAreCurrent;
    private final Deadline deadline;
    private Optional<String> reviewedHolds = Optional.empty();
    private Optional<String> failedErasure = Optional.empty();

    Maintenance(Database db, RunSettings settings, Deadline deadline) {
        this.db = db;
        this.history = settings.history();
        this.storedLists = settings.storedLists();
        this.settingsAreCurrent = settings.stored().isCurrent();
        this.deadline = deadline;
    }

    /** Returns why an erasure failed, if one did. */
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
        // A hold that was placed since the review may have preserved something by now, and may end before the next run.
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
        prune("listed ids", ListedIds.prune(storedLists, history.length()));
        prune("endpoints", Endpoints.prune());
        prune("rejections", Rejections.forgetDeletedJobs());
        prune("the notes of a watch that was removed", ChangeQueue.pruneAfterUnwatch());
        return failedErasure;
    }

    /** It always takes a few steps, so that every run makes progress. */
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
     * Goes through all known namespaces whatever the deadline, so that the end of the table gets its turn too. That
     * costs one probe for each.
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

    /** Each task may take half of the time that is left. */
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
            LOG.debug("{} is left for later", name);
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
     * Ends the task if there is a pause, the stored settings have changed, or another run is at the same task.
     * {@code pause}, {@code hold} and {@code settings} wait for a step that is in progress, and the next step sees
     * their change.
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
