package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.Mode;
import ingestgc.rule.Selection;
import java.util.UUID;

/** Where the next run goes on. Each selection has its own, so a run by hand cannot make the hourly one skip jobs. */
final class Cursor {
    /** A hash, because the lists can be longer than an index entry. */
    private static final String KEY = "encode(sha256(convert_to(?, 'UTF8')), 'hex')";

    private final Database db;
    private final String selection;
    private String stored = Scan.START;

    Cursor(Database db, Selection selection) {
        this.db = db;
        this.selection = selection.key();
    }

    String read() {
        String sql = "select after_job from ingest_gc.cursor where selection = " + KEY;
        stored = db.transaction(Mode.BRIEF, tx -> tx.list(sql, row -> row.text("after_job"), selection)).stream()
                .findFirst()
                .orElse(Scan.START);
        return stored;
    }

    /** Only the lease's holder can move it. */
    void move(String job, UUID run) {
        if (job.equals(stored)) {
            return;
        }
        int moved = db.transaction(Mode.BRIEF, tx -> tx.run("""
                insert into ingest_gc.cursor (selection, after_job)
                select %s, ? from ingest_gc.lease where holder = ? for share
                on conflict (selection) do update set after_job = excluded.after_job, moved_at = now()
                returning selection
                """.formatted(KEY), selection, job, run));
        if (moved == 0) {
            throw new LeaseLost();
        }
        stored = job;
    }
}
