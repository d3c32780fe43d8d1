package ingestgc.sweep;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.CURSOR;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.val;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.lease.Lease;
import ingestgc.lease.LeaseLostException;
import ingestgc.rule.Selection;
import java.time.Duration;
import java.util.UUID;
import org.jooq.Field;

/**
 * The stored job id after which the next run starts scanning for jobs to delete. Each {@link Selection} (a combination
 * of grace periods, namespaces and organizations) has its own cursor. A manual run with different settings therefore
 * cannot make the scheduled runs skip jobs.
 */
public final class ScanCursor {
    private final Database db;

    /**
     * The key of this cursor's row in {@code ingest_gc.cursor}, which is a hash of the run's {@link Selection}. The
     * selection itself cannot be the key, because its lists of namespace and organization ids can exceed the maximum
     * size of an index entry.
     */
    private final Field<String> key;

    private String position;

    ScanCursor(Database db, Selection selection) {
        this.db = db;
        this.key = field("encode(sha256(convert_to({0}, 'UTF8')), 'hex')", String.class, val(selection.key()));
        this.position = Sql.of(select(CURSOR.AFTER_JOB).from(CURSOR).where(CURSOR.SELECTION.eq(key)))
                .first(db, String.class)
                .orElse(KeysetPager.START);
    }

    /** Returns a statement that deletes the stored positions of scans that finished longer ago than {@code history}. */
    public static Sql prune(Duration history) {
        return AdaptiveSteps.deleting(
                CURSOR, CURSOR.AFTER_JOB.eq(KeysetPager.START).and(CURSOR.MOVED_AT.lt(ServerTime.ago(history))));
    }

    String position() {
        return position;
    }

    /**
     * Stores the id {@code job} as the position after which the next scan starts, unless the position is unchanged.
     *
     * @throws LeaseLostException if {@code run} no longer holds the lease, the lock that lets only one run delete jobs
     */
    void moveTo(String job, UUID run) {
        if (job.equals(position)) {
            return;
        }
        Sql move = Sql.of(insertInto(CURSOR, CURSOR.SELECTION, CURSOR.AFTER_JOB)
                .select(select(key, val(job)).where(Lease.fence(run)))
                .onConflict(CURSOR.SELECTION)
                .doUpdate()
                .set(CURSOR.AFTER_JOB, job)
                .set(CURSOR.MOVED_AT, NOW));
        if (move.run(db) == 0) {
            throw new LeaseLostException();
        }
        position = job;
    }
}
