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
     * The statement that erases a limited number of expired undo copies. An undo copy is the saved row of a deleted
     * job, from which the job can be restored.
     *
     * <p>An operator can protect a copy from erasure by placing a hold. The statement keeps a protected copy and sets
     * its {@code preserved} flag, so that later runs skip the copy.
     *
     * <p>Execute the statement with {@link AdaptiveSteps#drainOldestFirst}.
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
     * The query that detects changes to the holds. A hold is an operator's instruction to keep certain jobs and their
     * data. The query returns a checksum of the current holds, followed by today's date. When this text changes, a run
     * looks for expired data that is no longer protected.
     *
     * <p>The checksum alone would miss a hold that was placed and lifted between two queries. The date makes the text
     * change at least once a day.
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
     * Returns a query that counts the old entries that can be removed from the history of deleted jobs. An entry is
     * left out of the count if its job can still be restored, or if an operator has protected the entry with a hold.
     *
     * @param expired a condition that selects the entries that are old enough to remove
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
     * Allows expired data to be erased after its hold has ended. A hold is an operator's instruction to keep certain
     * jobs and their data. Runs mark such data as {@code preserved}, and then skip it. This method clears that mark in
     * two places:
     *
     * <ul>
     *   <li>Entries in the history of deleted jobs. The mark is cleared if no hold protects the entry any longer.
     *   <li>Deleted namespaces. The mark is always cleared, so that {@link DeletedNamespaces} tries again to erase
     *       their data.
     * </ul>
     *
     * @return true if all marked entries were checked, or false if the deadline passed first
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
