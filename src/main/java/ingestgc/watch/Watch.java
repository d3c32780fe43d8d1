package ingestgc.watch;

import static ingestgc.db.Tables.WATCH;
import static ingestgc.db.TransactionProfile.REPORT;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;

import ingestgc.db.Database;
import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.schema.SchemaState;
import java.time.Instant;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The current state of the watch, which is the set of optional triggers that {@code sql/watch.sql} installs so that a
 * run need not scan all jobs. The triggers write a row to {@code ingest_gc_watch.note} whenever a job finishes or loses
 * a document.
 *
 * @param fingerprint a value that changes whenever the triggers may have missed a change to Agentset's tables
 * @param notedSince the time since which the triggers have recorded every change, or null if the triggers were altered
 *     after installation or a run has already consumed some of their rows
 */
public record Watch(
        WatchState state, String fingerprint, @Nullable Instant notedSince) {
    public enum WatchState implements Labelled {
        NOT_INSTALLED,
        NOT_GRANTED,
        DISABLED,
        /**
         * The tables in {@code ingest_gc_watch} cannot be read, because they are unlogged and this server is a read
         * replica.
         */
        UNREADABLE,
        ON
    }

    private static final Sql ACCESS = Sql.of("""
            select case when not bool_and(has_schema_privilege(s.oid, 'usage') and has_table_privilege(c.oid, 'select')
                                          and (not {writing} or relname <> 'note'
                                              or has_table_privilege(c.oid, 'delete')))
                        then 'not-granted'
                        when bool_or(relpersistence = 'u') and pg_is_in_recovery() then 'unreadable' else 'on' end
            from pg_namespace s join pg_class c on c.relnamespace = s.oid
            where s.nspname = 'ingest_gc_watch' and c.relname in ('note', 'installed', 'triggers') having count(*) = 3
            """);

    public static Watch read(SqlExecutor db, boolean writing) {
        WatchState state =
                ACCESS.with("writing", writing).first(db, WatchState.class).orElse(WatchState.NOT_INSTALLED);
        if (state != WatchState.ON) {
            return new Watch(state, "", null);
        }
        // The row of ingest_gc_watch.note with an empty job id is a sentinel. While it exists, no run has consumed any
        // of that table's rows.
        return Sql.of("""
                select case when intact and at is not null then 'on' else 'disabled' end as state,
                       concat(t.triggers, ' ', extract(epoch from at)::numeric(20, 5)) as fingerprint,
                       case when t.triggers = installed.triggers
                             and exists (select from ingest_gc_watch.note where job_id = '')
                            then at end as noted_since
                from ingest_gc_watch.triggers t left join ingest_gc_watch.installed on true
                """).one(db, Watch.class);
    }

    public boolean isOn() {
        return state == WatchState.ON;
    }

    /**
     * Returns the time since which the triggers of {@code sql/watch.sql} have recorded every job that finished or lost
     * a document. If the triggers were out of action at some point, this is the time when a run first saw them working
     * again.
     */
    public Instant since(Database db, SchemaState schema) {
        return Sql.of(select(WATCH.SINCE).from(WATCH).where(WATCH.FINGERPRINT.eq(fingerprint)))
                .first(schema.tableOrEmpty(db, "watch"), Instant.class)
                .orElseGet(() -> sinceIfNew(db));
    }

    /**
     * Returns the time from which the triggers' record of job changes can be assumed to be complete, for use when no
     * run has stored that time yet. The result is {@link #notedSince} if that is known, and otherwise the database's
     * current time.
     */
    Instant sinceIfNew(Database db) {
        return Objects.requireNonNullElseGet(notedSince, db::now);
    }

    /**
     * Marks the triggers' record of job changes as complete only from now on (see {@link #since}), so that the next run
     * scans all jobs. This is called after the database has moved to another PostgreSQL cluster, because the triggers
     * may have missed changes during the move.
     */
    public void restart(SqlExecutor db) {
        if (isOn()) {
            Sql.of(deleteFrom(WATCH).where(WATCH.SINGLETON.isTrue()))
                    .then(insertInto(WATCH).set(WATCH.FINGERPRINT, fingerprint))
                    .run(db);
        }
    }

    /**
     * Returns the number of job changes that the triggers of {@code sql/watch.sql} have recorded and that no run has
     * processed yet. Returns empty if the triggers are not installed or their tables cannot be read.
     */
    public Optional<Long> pendingNoteCount(Database db) {
        return fingerprint.isEmpty()
                ? Optional.empty()
                : Sql.of("select count(*) from ingest_gc_watch.note where job_id <> ''")
                        .first(db.withProfile(REPORT), Long.class);
    }
}
