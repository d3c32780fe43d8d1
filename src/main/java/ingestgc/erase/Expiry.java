package ingestgc.erase;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.update;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Retention;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.hold.Holds;
import ingestgc.time.Deadline;
import java.util.Optional;
import org.jooq.Condition;
import org.jooq.impl.DSL;

/**
 * Erases the copies and drops the history whose time is over. A row that a hold keeps is marked as preserved, which
 * takes it out of the indexes that these statements read. So it costs nothing more until the holds change.
 */
public final class Expiry {
    /** A step of {@link AdaptiveSteps#drainOldestFirst} that erases the copies whose undo window has ended. */
    public static final Sql COPIES = Sql.of("""
            with due as materialized (
                select row_id, at, {held} as held
                from (select ctid as row_id, restorable_until as at, job_id, namespace_id, organization_id
                      from ingest_gc.collected_job
                      where restorable_until between {from} and now() and not preserved
                      order by restorable_until limit {limit}) c),
            erased as (
                update ingest_gc.collected_job set fields = null, layout_id = null, restorable_until = null
                where ctid = any(array(select row_id from due where not held))),
            kept as (
                update ingest_gc.collected_job set preserved = true
                where ctid = any(array(select row_id from due where held)))
            select at, false as kept from due
            """).with("held", ON_HOLD.row("c"));

    /**
     * A checksum of the holds in force. While it stays the same, no hold has ended. It has the date too, for a hold
     * that came and went between two looks.
     */
    public static final Sql STATE_OF_HOLDS = Sql.of("""
            select concat_ws(' ', sum(hashtextextended(concat(kind, id, reason, since), 0)), current_date)
            from ingest_gc.hold h where {inForce}""").with("inForce", Holds.IN_FORCE);

    private static final int REVIEW_STEP = 2_000;

    private Expiry() {}

    /**
     * A step of {@link AdaptiveSteps#drainOldestFirst} that drops the expired rows of the history which have no copy.
     */
    public static Sql history(Retention history) {
        return Sql.of("""
                with due as materialized (
                    select row_id, at, {held} as held
                    from (select ctid as row_id, {dueBy} as at, job_id, namespace_id, organization_id
                          from ingest_gc.collected_job
                          where {ended} and {dueBy} >= {from} and restorable_until is null and not preserved
                          order by {dueBy} limit {limit}) c),
                pruned as (
                    delete from ingest_gc.collected_job where ctid = any(array(select row_id from due where not held))),
                kept as (
                    update ingest_gc.collected_job set preserved = true
                    where ctid = any(array(select row_id from due where held)))
                select at, false as kept from due
                """)
                .with("held", ON_HOLD.row("c"))
                .with("dueBy", history.expiryOrder("collected_at"))
                .with("ended", history.hasExpired("collected_at"));
    }

    /** Counts the rows of the history that maintenance would drop if these were the expired ones. */
    public static Sql countPrunable(Condition expired) {
        return Sql.of(DSL.selectCount()
                .from(COLLECTED)
                .where(
                        expired,
                        COLLECTED.RESTORABLE_UNTIL.isNull().or(COLLECTED.RESTORABLE_UNTIL.le(NOW)),
                        ON_HOLD.row("c").not()));
    }

    /**
     * Takes the mark off whatever no hold covers any more, so that it is erased next. False if the deadline came first.
     */
    public static boolean reviewPreserved(SqlExecutor db, Deadline deadline) {
        Sql step = Sql.of("""
                with marked as materialized (
                    select ctid as row_id, job_id, namespace_id, organization_id from ingest_gc.collected_job
                    where preserved and job_id > {after} order by job_id fetch first ({limit}) rows with ties),
                released as (
                    update ingest_gc.collected_job set preserved = false
                    where ctid = any(array(select row_id from marked c where not {held})))
                select max(job_id) from marked having count(*) >= {limit}
                """).with("held", ON_HOLD.row("c")).with("limit", REVIEW_STEP);
        Optional<String> after = Optional.of("");
        do {
            after = step.with("after", after.get()).first(db, String.class);
        } while (after.isPresent() && !deadline.isOver());
        if (after.isEmpty()) {
            Sql.of(update(KNOWN_OWNER)
                            .set(KNOWN_OWNER.ERASED, false)
                            .set(KNOWN_OWNER.PRESERVED, false)
                            .where(condition(KNOWN_OWNER.PRESERVED)))
                    .run(db);
        }
        return after.isEmpty();
    }

    /** For how many seconds the oldest copy that no hold covers has outlived its window. */
    public static long overdueSeconds(SqlExecutor db) {
        return Sql.of(select(ServerTime.secondsSince(COLLECTED.RESTORABLE_UNTIL))
                        .from(COLLECTED)
                        .where(
                                COLLECTED.RESTORABLE_UNTIL.le(NOW),
                                condition(COLLECTED.PRESERVED).not(),
                                ON_HOLD.row("c").not())
                        .orderBy(COLLECTED.RESTORABLE_UNTIL)
                        .limit(1))
                .first(db, Long.class)
                .orElse(0L);
    }
}
