package ingestgc.run;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.BRIEF;
import static ingestgc.host.HostTables.NAMESPACE;
import static org.jooq.impl.DSL.falseCondition;

import ingestgc.archive.HistoryPruning;
import ingestgc.archive.ScheduledErasure;
import ingestgc.db.AdaptiveSteps;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.KeysetPager;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.db.Retention;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.db.TransactionProfile;
import ingestgc.hold.Holds;
import ingestgc.hold.Pause;
import ingestgc.rule.ListedIds;
import ingestgc.safety.SafetyChecks;
import ingestgc.sweep.Rejections;
import ingestgc.sweep.ScanCursor;
import ingestgc.time.Deadline;
import ingestgc.watch.ChangeQueue;
import ingestgc.webhook.EndpointHealth;
import ingestgc.webhook.Outbox;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jooq.Condition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Erases and prunes what has expired, in short steps. A task that fails stops none of the others. */
final class Maintenance {
    private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);

    /** The next run does all of these tasks again, so they give up on an outage quickly. */
    private static final Duration RECOVERY_BUDGET = Duration.ofSeconds(2);

    private static final int ROWS = 2_000;

    /** Each step that erases a deleted namespace reads its held records again, so a smaller step would be no quicker. */
    private static final TransactionProfile NAMESPACE_ERASURE = BRIEF.withStatementTimeout(Duration.ofSeconds(30));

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

    /** Ends a task between two steps: there is a pause, or another run is at the same task. */
    private static final class PostponedException extends RuntimeException {}

    private final Database db;
    private final RunSettings settings;
    private final Retention history;
    private final Deadline deadline;
    private Optional<String> failedErasure = Optional.empty();

    Maintenance(Pool pool, RunSettings settings, Deadline deadline) {
        this.db = new Database(pool, new Recovery(RECOVERY_BUDGET, deadline.untilCancelled()));
        this.settings = settings;
        this.history = settings.history();
        this.deadline = deadline;
    }

    /** Returns why an erasure failed, if one did. */
    Optional<String> run(UUID run) {
        task("erasing what deleted namespaces left", Kind.DELETED_NAMESPACES, (executor, time) -> {
            SafetyChecks.requireVisible(db, NAMESPACE);
            forAllOwners(owners -> new ScheduledErasure(executor, time).deletedNamespaces(owners));
        });
        task(
                "erasing expired copies",
                Kind.EXPIRED_COPIES,
                (executor, time) -> new ScheduledErasure(executor, time).expiredCopies());
        pruneOldestFirst("deliveries", Outbox.prune(history));
        pruneOldestFirst("collected jobs", HistoryPruning.collectedJobs(history));
        task(
                "pruning owners",
                Kind.PRUNING,
                (executor, time) -> forAllOwners(
                        owners -> HistoryPruning.unusedOwners(owners).run(executor)));
        prune("batches", CommitResolver.prune(history.length()));
        prune("runs", RunStore.prune(history, run));
        prune("cursors", ScanCursor.prune(history.length()));
        prune("holds", Holds.prune());
        prune("listed ids", ListedIds.prune(settings.sweep().selection().scope(), history.length()));
        prune("endpoints", EndpointHealth.prune());
        prune("rejections", Rejections.forgetDeletedJobs());
        prune("the notes of a watch that was removed", ChangeQueue.pruneAfterUnwatch());
        return failedErasure;
    }

    /**
     * Goes through all known namespaces whatever the deadline, so that the end of the table gets its turn too. That
     * costs one probe for each.
     */
    private void forAllOwners(Consumer<Condition> work) {
        new KeysetPager(db, KNOWN_OWNER, KNOWN_OWNER.NAMESPACE_ID, KeysetPager.START)
                .forEach(deadline.untilCancelled(), window -> work.accept(window.contains(KNOWN_OWNER.NAMESPACE_ID)));
    }

    private void pruneOldestFirst(String what, Sql step) {
        task(
                "pruning " + what,
                Kind.PRUNING,
                (executor, time) -> AdaptiveSteps.ofAtMost(ROWS).drainOldestFirst(executor, step, time));
    }

    private void prune(String what, Sql step) {
        task(
                "pruning " + what,
                Kind.PRUNING,
                (executor, time) -> AdaptiveSteps.ofAtMost(ROWS).drain(executor, step, time));
    }

    /** Each task may take half of the time that is left. */
    private void task(String name, Kind kind, BiConsumer<SqlExecutor, Deadline> work) {
        try {
            if (!deadline.isCancelled() && !db.recovery().hasGivenUp()) {
                work.accept(sql -> step(name, kind, sql), deadline.half());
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
     * Runs one statement of a task, unless there is a pause or another run is at the same task. {@code pause} and {@code
     * hold} wait for a statement that is in progress, and the next one sees them.
     */
    private SqlExecutor.Answer step(String task, Kind kind, Sql sql) {
        Sql mayGoOn = Sql.of(
                        "select pg_try_advisory_xact_lock(hashtext('ingest_gc'), hashtext({task})) and not {paused}")
                .with("task", task)
                .with("paused", kind == Kind.EXPIRED_COPIES ? falseCondition() : Pause.IS_ON);
        return db.transaction(kind == Kind.DELETED_NAMESPACES ? NAMESPACE_ERASURE : BRIEF, tx -> {
            if (!Pause.TAKE_SHARED_LOCK.then(mayGoOn).one(tx, Boolean.class)) {
                throw new PostponedException();
            }
            return tx.execute(sql);
        });
    }
}
