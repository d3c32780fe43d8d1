package ingestgc.run;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.host.HostTables.NAMESPACE;

import ingestgc.archive.Erasure;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUp;
import ingestgc.db.KeysetPager;
import ingestgc.db.OnHold;
import ingestgc.db.Pause;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.db.Retention;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.Steps;
import ingestgc.db.TransactionProfile;
import ingestgc.host.Safety;
import ingestgc.rule.Scope;
import ingestgc.sweep.Rejections;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.webhook.Outbox;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jooq.Condition;
import org.jooq.ResultOrRows;
import org.jooq.impl.DSL;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Erases and prunes what is past its time, in short steps. A task that fails stops none of the others. */
final class Maintenance {
    private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);

    /** The next run does them again, so they wait for little. */
    private static final Duration PATIENCE = Duration.ofSeconds(2);

    /** A batch's record is what settles a lost COMMIT, so it outlasts any history. */
    private static final Duration SHORTEST_BATCH_RECORD = Duration.ofDays(1);

    private static final int ROWS = 2_000;

    private enum Kind {
        /** Keeps a promise to customers, so it goes on during a pause, and its failure fails the run. */
        EXPIRY,
        /** The same, but during a pause Agentset's tables may be anything. */
        ERASURE,
        PRUNING
    }

    /** Ends a task between two steps: there is a pause, or another run is at the same task. */
    private static final class Yield extends RuntimeException {}

    private final Database db;
    private final RunSettings settings;
    private final Retention history;
    private final Deadline deadline;
    private Optional<String> failedErasure = Optional.empty();

    Maintenance(Pool pool, RunSettings settings, Deadline deadline) {
        this.db = new Database(pool, new Recovery(PATIENCE, deadline.untilCancelled()));
        this.settings = settings;
        this.history = settings.history();
        this.deadline = deadline;
    }

    /** Returns why an erasure failed, if one did. */
    Optional<String> run(UUID run) {
        task("erasing what deleted namespaces left", Kind.ERASURE, (steps, time) -> {
            Safety.requireVisible(db, NAMESPACE);
            eachOwner(owners -> new Erasure(steps, time).goneOwners(owners));
        });
        task("erasing expired copies", Kind.EXPIRY, (steps, time) -> new Erasure(steps, time).expiredCopies());
        walk("deliveries", Outbox.prune(history));
        walk("collected jobs", collectedJobs());
        task(
                "pruning owners",
                Kind.PRUNING,
                (steps, time) -> eachOwner(owners -> unusedOwners(owners).run(steps)));
        prune(
                "batches",
                "batch",
                Sql.of("at < now() - {age}").with("age", Durations.max(SHORTEST_BATCH_RECORD, history.length())));
        // The last success stays however old it is: its age is what raises the alarm.
        prune(
                "runs",
                "run",
                Sql.of("""
                id <> {run} and id is distinct from (select holder from ingest_gc.lease) and id is distinct from (select id {lastSuccess})
                and {ended}""")
                        .with("run", run)
                        .with("lastSuccess", RunStore.LAST_SUCCESS)
                        .with("ended", history.ended("started_at")));
        prune(
                "cursors",
                "cursor",
                Sql.of("after_job = '' and moved_at < now() - {age}").with("age", history.length()));
        prune("holds", "hold", Sql.of("until < now()"));
        prune("listed ids", "listed", unlisted());
        prune("endpoints", "endpoint", Sql.of("""
 (concurrency is null or (paused_until > now()) is not true)
 and not exists (select from ingest_gc.delivery where state = 'pending' and endpoint_id = old.id offset 0)"""));
        drain("rejections", Rejections.forgetDeletedJobs());
        prune(
                "the notes of a watch that was removed",
                "noted",
                Sql.of("not exists (select from pg_namespace where nspname = 'ingest_gc_watch')"));
        return failedErasure;
    }

    private Sql collectedJobs() {
        return Sql.of("""
                with due as materialized (
                    select place, batch_id, namespace_id, due_at as at, restorable_until is not null or {held} as kept
                    from (select *, ctid as place, {dueBy} as due_at from ingest_gc.collected where {ended} and {dueBy} >= {from}
                          order by {dueBy} offset {skip} limit {most}) c),
                pruned as (delete from ingest_gc.collected where ctid = any(array(select place from due where not kept))),
                restores as (
                    delete from ingest_gc.restored where ctid = any(array(select found.* from due, lateral (
                        select ctid from ingest_gc.restored
                        where (batch_id, namespace_id) = (due.batch_id, due.namespace_id) offset 0) found where not kept)))
                select at, kept from due
                """)
                .with("held", OnHold.COLLECTED)
                .with("dueBy", history.dueBy("at"))
                .with("ended", history.ended("at"));
    }

    /** A batch rewrites the rows of its namespaces, so naming a row by its ctid spares one that came into use meanwhile. */
    private static Sql unusedOwners(Condition owners) {
        return Sql.of("""
                delete from ingest_gc.owner where ctid = any(array(
                    select ctid from ingest_gc.owner where {owners}
                    and not exists (select from ingest_gc.collected c where c.namespace_id = owner.namespace_id offset 0)
                    and not exists (select from ingest_gc.event e
                                    where e.namespace_id = owner.namespace_id and body is not null offset 0)
                    and (namespace_id in (select unnest(array(select distinct namespace_id from ingest_gc.owed)))) is not true
                    for update skip locked))
                """).with("owners", owners);
    }

    private Sql unlisted() {
        Scope scope = settings.sweep().selection().scope();
        return Sql.of("seen_at < now() - {age} and (id in (select unnest({listed}))) is not true")
                .with("age", history.length())
                .with("listed", scope.spellings());
    }

    /** The walk is one probe for each namespace. Only the erasing is cut off, so no part of the table is starved. */
    private void eachOwner(Consumer<Condition> work) {
        new KeysetPager(db, KNOWN_OWNER, KNOWN_OWNER.namespaceId, KeysetPager.START)
                .forEach(deadline.untilCancelled(), window -> work.accept(window.holds(KNOWN_OWNER.namespaceId)));
    }

    private void walk(String what, Sql step) {
        task(
                "pruning " + what,
                Kind.PRUNING,
                (steps, time) -> KeysetPager.removeInOrder(steps, step, Steps.ofAtMost(ROWS), time));
    }

    private void prune(String what, String table, Sql which) {
        Sql step = Sql.of(
                        "delete from {table} where ctid = any(array(select ctid from {table} old where {which} limit {most}))")
                .with("table", DSL.name("ingest_gc", table))
                .with("which", which);
        drain(what, step);
    }

    private void drain(String what, Sql step) {
        task(
                "pruning " + what,
                Kind.PRUNING,
                (steps, time) -> Steps.ofAtMost(ROWS).drain(steps, step, time));
    }

    /** Each task may take half of the time that is left. */
    private void task(String name, Kind kind, BiConsumer<Session, Deadline> work) {
        try {
            if (!deadline.isCancelled() && !db.recovery().isSpent()) {
                work.accept(sql -> step(name, kind, sql), deadline.share(0.5));
            }
        } catch (Yield e) {
            LOG.debug("{} is left for later", name);
        } catch (DatabaseException | GaveUp e) {
            String problem = name + " failed, and the next run will try again: " + e.getMessage();
            if (kind == Kind.PRUNING || failedErasure.isPresent()) {
                LOG.error("{}", problem);
            } else {
                failedErasure = Optional.of(problem);
            }
        }
    }

    /** {@code pause} and {@code hold} wait for a step that is under way, and the next step sees them. */
    private ResultOrRows step(String task, Kind kind, Sql sql) {
        Sql mayGoOn = Sql.of(
                        "select pg_try_advisory_xact_lock(hashtext('ingest_gc'), hashtext({task})) and not {paused}")
                .with("task", task)
                .with("paused", kind == Kind.EXPIRY ? Sql.of("false") : Pause.IS_ON);
        return db.transaction(TransactionProfile.BRIEF, tx -> {
            if (!Pause.JOIN.then(mayGoOn).one(tx, Boolean.class)) {
                throw new Yield();
            }
            return tx.execute(sql);
        });
    }
}
