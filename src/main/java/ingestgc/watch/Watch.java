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
 * The current state of the watch, a set of optional triggers that save a run from scanning all jobs. The script
 * {@code sql/watch.sql} installs the triggers. They add a row to {@code ingest_gc_watch.note} whenever a job finishes
 * or loses a document.
 *
 * @param fingerprint a value that identifies the current state of the triggers. A new value means that some changes to
 *     jobs may have gone unrecorded.
 * @param notedSince the time when the triggers were installed, or when they last detected a TRUNCATE. The value is null
 *     if {@code ingest_gc_watch.note} may lack some changes since then. That happens when someone alters the triggers,
 *     or when a run consumes rows from the table.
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
     * Returns the time when uninterrupted tracking of job changes began. The triggers of {@code sql/watch.sql} do the
     * tracking, by recording each job that finishes or loses a document. If tracking was interrupted, for example by
     * disabling the triggers, the result is the time when a run first saw them working again.
     */
    public Instant since(Database db, SchemaState schema) {
        return Sql.of(select(WATCH.SINCE).from(WATCH).where(WATCH.FINGERPRINT.eq(fingerprint)))
                .first(schema.tableOrEmpty(db, "watch"), Instant.class)
                .orElseGet(() -> sinceIfNew(db));
    }

    /**
     * Returns the initial value for {@link #since}, the time when uninterrupted tracking of job changes began. This
     * value is used if no run has stored one yet. The result is normally the time when the tracking triggers were
     * installed (see {@link #notedSince}). If their record may have gaps, the result is the database's current time.
     */
    Instant sinceIfNew(Database db) {
        return Objects.requireNonNullElseGet(notedSince, db::now);
    }

    /**
     * Restarts the tracking of job changes, so that the next run scans all jobs. Call this method after the database
     * has moved to another PostgreSQL cluster. The triggers of {@code sql/watch.sql} may have missed changes during the
     * move. {@link #since} is therefore reset to the current time.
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
