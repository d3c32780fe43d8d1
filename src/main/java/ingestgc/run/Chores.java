package ingestgc.run;

import ingestgc.archive.Erasure;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUp;
import ingestgc.db.Pause;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.db.Retention;
import ingestgc.db.Sql;
import ingestgc.db.Steps;
import ingestgc.host.HostTables;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.webhook.Outbox;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import org.jooq.impl.DSL;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Erases and prunes what is past its time. A chore that fails is logged, and stops neither the others nor the run. */
final class Chores {
    private static final Logger LOG = LoggerFactory.getLogger(Chores.class);

    /** The next run does them again, so they wait for little. */
    private static final Duration PATIENCE = Duration.ofSeconds(2);

    /** A batch's record is what settles a lost COMMIT, so it outlasts any history. */
    private static final Duration SHORTEST_LEDGER = Duration.ofDays(1);

    private Chores() {}

    static void run(Pool pool, Retention history, UUID run, Deadline deadline) {
        Database db = new Database(pool, new Recovery(PATIENCE, deadline.untilCancelled()));
        Map<String, Consumer<Deadline>> chores = new LinkedHashMap<>();
        // During a pause the host's tables may be anything, and somebody may be reading the history.
        chores.put(
                "erasing what gone owners left", share -> unlessPaused(db, () -> new Erasure(db, share).goneOwners()));
        chores.put("erasing expired copies", share -> new Erasure(db, share).expiredCopies());
        prunings(history, run)
                .forEach((what, sql) -> chores.put(
                        "pruning " + what,
                        share -> unlessPaused(db, () -> Steps.ofAtMost(2_000).drain(db, sql, share))));
        for (Map.Entry<String, Consumer<Deadline>> chore : chores.entrySet()) {
            try {
                if (!deadline.isCancelled() && !db.recovery().isSpent()) {
                    chore.getValue().accept(deadline.share(0.5));
                }
            } catch (DatabaseException | GaveUp e) {
                LOG.error("{} failed, and the next run will try again: {}", chore.getKey(), e.getMessage());
            }
        }
    }

    private static void unlessPaused(Database db, Runnable chore) {
        if (!Pause.isOn(db)) {
            chore.run();
        }
    }

    private static Map<String, Sql> prunings(Retention history, UUID run) {
        Map<String, Sql> prunings = new LinkedHashMap<>();
        prunings.put("deliveries", Outbox.prune(history));
        prunings.put(
                "collected jobs",
                delete(
                        "collected",
                        Sql.of("restorable_until is null and {ended}").with("ended", history.ended("at"))));
        prunings.put(
                "batches",
                delete(
                        "batch",
                        Sql.of("at < now() - {age}").with("age", Durations.max(SHORTEST_LEDGER, history.length()))));
        // The last success stays however old it is: its age is what raises the alarm.
        prunings.put(
                "runs",
                delete(
                        "run",
                        Sql.of("""
                id <> {run} and id is distinct from (select holder from ingest_gc.lease) and id is distinct from (select id {lastSuccess})
                and {ended}""")
                                .with("run", run)
                                .with("lastSuccess", History.LAST_SUCCESS)
                                .with("ended", history.ended("started_at"))));
        prunings.put(
                "cursors",
                delete(
                        "cursor",
                        Sql.of("after_job = '' and moved_at < now() - {age}").with("age", history.length())));
        prunings.put("holds", delete("hold", Sql.of("until < now()")));
        prunings.put(
                "endpoints",
                delete(
                        "endpoint",
                        Sql.of(
                                "not exists (select from ingest_gc.delivery where state = 'pending' and endpoint_id = old.id offset 0)")));
        prunings.put(
                "rejections",
                delete(
                        "rejected",
                        Sql.of("not exists (select from public.ingest_job j where {job} offset 0)")
                                .with("job", HostTables.jobsAmong(Sql.of("array[old.job_id]")))));
        return prunings;
    }

    private static Sql delete(String table, Sql which) {
        return Sql.of(
                        "delete from {table} where ctid = any(array(select ctid from {table} old where {which} limit {most}))")
                .with("table", DSL.name("ingest_gc", table))
                .with("which", which);
    }
}
