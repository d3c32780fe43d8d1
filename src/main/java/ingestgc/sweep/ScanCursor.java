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
 * Where the next run's scan starts. Each selection has its own, so a manual run cannot make the hourly one skip jobs.
 */
public final class ScanCursor {
    private final Database db;

    /** A hash of the selection, because its lists can be longer than an index entry. */
    private final Field<String> key;

    private String position;

    ScanCursor(Database db, Selection selection) {
        this.db = db;
        this.key = field("encode(sha256(convert_to({0}, 'UTF8')), 'hex')", String.class, val(selection.key()));
        this.position = Sql.of(select(CURSOR.AFTER_JOB).from(CURSOR).where(CURSOR.SELECTION.eq(key)))
                .first(db, String.class)
                .orElse(KeysetPager.START);
    }

    /** A step of maintenance that drops the cursors of selections which finished long ago. */
    public static Sql prune(Duration history) {
        return AdaptiveSteps.deleting(
                CURSOR, CURSOR.AFTER_JOB.eq(KeysetPager.START).and(CURSOR.MOVED_AT.lt(ServerTime.ago(history))));
    }

    String position() {
        return position;
    }

    /** Only the run that has the lease can move it. */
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
