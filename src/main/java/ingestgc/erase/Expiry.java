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
 * Provides the statements that erase expired undo copies and delete expired entries from the history of deleted jobs.
 *
 * <p>If an operator has protected an expired row with a hold, the statements keep the row and set its {@code preserved}
 * flag. Flagged rows are left out of the partial indexes that the statements scan, so later runs do not read them
 * again. {@link #reviewPreserved} clears the flag after the hold has ended.
 */
public final class Expiry {
    /**
     * The statement that erases a limited number of expired undo copies. If an operator has protected an undo copy with
     * a hold, the statement keeps the undo copy and sets its {@code preserved} flag, so that later runs skip it.
     * Execute the statement with {@link AdaptiveSteps#drainOldestFirst}.
     */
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
     * The query for a checksum of the current holds, with which operators protect jobs and their data from deletion.
     * When the result changes, a hold may have ended, so a run checks whether the data that was kept can now be erased.
     * The checksum would miss a hold that was both placed and lifted between two executions of the query. The result
     * therefore also includes the current date, which forces a check at least once a day.
     */
    public static final Sql STATE_OF_HOLDS = Sql.of("""
            select concat_ws(' ', sum(hashtextextended(concat(kind, id, reason, since), 0)), current_date)
            from ingest_gc.hold h where {inForce}""").with("inForce", Holds.IN_FORCE);

    private static final int REVIEW_STEP = 2_000;

    private Expiry() {}

    /**
     * Returns a statement that deletes a limited number of expired entries from the history of deleted jobs. Entries
     * that still have an undo copy are skipped. If an operator has protected an entry with a hold, the statement keeps
     * the entry and sets its {@code preserved} flag, so that later runs skip it. Execute the statement with
     * {@link AdaptiveSteps#drainOldestFirst}.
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

    /**
     * Returns a query that counts the entries that a run could remove from the history of deleted jobs. An entry is
     * counted if it matches {@code expired}, has no unexpired undo copy, and is not protected by an operator's hold.
     */
    public static Sql countPrunable(Condition expired) {
        return Sql.of(DSL.selectCount()
                .from(COLLECTED)
                .where(
                        expired,
                        COLLECTED.RESTORABLE_UNTIL.isNull().or(COLLECTED.RESTORABLE_UNTIL.le(NOW)),
                        ON_HOLD.row("c").not()));
    }

    /**
     * Allows expired data to be erased once the operator's hold that protected it has ended. An entry in the history of
     * deleted jobs has the {@code preserved} flag if it was kept because of a hold. This method clears the flag if no
     * hold protects the entry any longer. If a hold prevented a deleted namespace's data from being erased, the method
     * also marks that namespace to be checked again.
     *
     * @return true if all flagged entries were checked, or false if the deadline passed first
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

    /**
     * Returns how many seconds ago the oldest expired undo copy should have been erased, or zero if no expired undo
     * copy remains. Undo copies that an operator has protected with a hold are ignored.
     */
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
