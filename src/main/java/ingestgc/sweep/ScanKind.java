package ingestgc.sweep;

import static ingestgc.db.Tables.NOTED;
import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;

import ingestgc.db.Database;
import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.db.Windows;
import ingestgc.db.Windows.Window;
import ingestgc.host.Access;
import ingestgc.host.HostTables;

/** Which jobs a scan puts to the rules. */
public enum ScanKind implements Labelled {
    FULL,
    /** Those that the watch has noted. */
    CHANGES;

    /**
     * Where jobs have a document or two, a join with the window's documents rules them out more cheaply than the
     * rule's probe. Where they have many it would cost far more, so it stops early and leaves the rest to the probe.
     */
    private static final String MAYBE_EMPTY = """
            (select {columns} from public.ingest_job j
             where {jobs} and not exists (
                 select from (select "ingestJobId" from public.document d where {documents} order by 1 limit {most}) d
                 where d."ingestJobId" = j.id)
             order by j.id offset 0)
            """;

    private static final String OF_NOTES = """
            (select j.* from ingest_gc.noted, lateral (select {columns} from public.ingest_job j where {job} offset 0) j
             where {notes} offset 0)
            """;

    Windows windows(Database db, String cursor) {
        return this == FULL ? new Windows(db, JOB, JOB.id, cursor) : new Windows(db, NOTED, NOTED.jobId, cursor);
    }

    /** A subquery that has at least every job of the window which has no documents. */
    Sql jobsIn(Window window) {
        return Sql.of(this == FULL ? MAYBE_EMPTY : OF_NOTES)
                .with("columns", Access.readable(JOB))
                .with("jobs", window.holds(JOB.id))
                .with("documents", window.holds(DOCUMENT.ingestJobId))
                .with("most", window.size() + window.size() / 4)
                .with("job", HostTables.jobsAmong(Sql.of("array[noted.job_id]")))
                .with("notes", window.holds(NOTED.jobId));
    }
}
