package ingestgc.sweep;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.CURSOR;
import static ingestgc.db.Tables.LEASE;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.val;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.rule.Selection;
import java.time.Duration;
import java.util.UUID;
import org.jooq.Field;

/** Where the next run's scan starts. Each selection has its own, so a manual run cannot make the hourly one skip jobs. */
public record ScanCursor(Database db, Selection selection) {
    /** A step of maintenance that drops the cursors of selections which finished long ago. */
    public static Sql prune(Duration history) {
        return AdaptiveSteps.deleting(
                CURSOR, CURSOR.AFTER_JOB.eq(KeysetPager.START).and(CURSOR.MOVED_AT.lt(ServerTime.ago(history))));
    }

    String read() {
        return Sql.of(select(CURSOR.AFTER_JOB).from(CURSOR).where(CURSOR.SELECTION.eq(key())))
                .first(db, String.class)
                .orElse(KeysetPager.START);
    }

    /** Only the lease's holder can move it. */
    void move(String job, UUID run) {
        Sql move = Sql.of(insertInto(CURSOR, CURSOR.SELECTION, CURSOR.AFTER_JOB)
                .select(select(key(), val(job))
                        .from(LEASE)
                        .where(LEASE.HOLDER.eq(run))
                        .forShare())
                .onConflict(CURSOR.SELECTION)
                .doUpdate()
                .set(CURSOR.AFTER_JOB, job)
                .set(CURSOR.MOVED_AT, NOW));
        if (move.run(db) == 0) {
            throw new LeaseLostException();
        }
    }

    /** A hash, because the lists can be longer than an index entry. */
    private Field<String> key() {
        return field("encode(sha256(convert_to({0}, 'UTF8')), 'hex')", String.class, val(selection.key()));
    }
}
