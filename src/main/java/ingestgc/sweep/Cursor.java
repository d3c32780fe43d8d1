package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.rule.Selection;
import java.util.UUID;

/** Where the next run goes on. Each selection has its own, so a run by hand cannot make the hourly one skip jobs. */
record Cursor(Database db, Selection selection) {
    String read() {
        return Sql.of("select after_job from ingest_gc.cursor where selection = {key}")
                .with("key", key())
                .first(db, String.class)
                .orElse(KeysetPager.START);
    }

    /** Only the lease's holder can move it. */
    void move(String job, UUID run) {
        int moved =
                Sql.of("""
                insert into ingest_gc.cursor (selection, after_job)
                select {key}, {job} from ingest_gc.lease where holder = {run} for share
                on conflict (selection) do update set after_job = excluded.after_job, moved_at = now()
                """).with("key", key()).with("job", job).with("run", run).run(db);
        if (moved == 0) {
            throw new LeaseLost();
        }
    }

    /** A hash, because the lists can be longer than an index entry. */
    private Sql key() {
        return Sql.of("encode(sha256(convert_to({key}, 'UTF8')), 'hex')").with("key", selection.key());
    }
}
