package ingestgc.sweep;

import static ingestgc.db.Tables.NOTED;
import static ingestgc.host.HostTables.DOCUMENT;
import static ingestgc.host.HostTables.JOB;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.host.Access;
import ingestgc.host.HostTables;
import ingestgc.rule.Rule.About;
import ingestgc.rule.Rules;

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

    /**
     * The rules are first put to the job's row as it was noted, so a job that is young, held or excluded costs no look-up.
     * A note of format 3 has no such row. The array has the server hash the namespaces however many it expects.
     */
    private static final String OF_NOTES = """
            (select j.* from (
                select id from (select job_id as id, namespace_id as "namespaceId", status, updated_at as "updatedAt"
                                from ingest_gc.noted where {notes}) j
                where status is null or case when {jobRules} then "namespaceId" in (select unnest(array(
                    select n.id from (select distinct namespace_id from ingest_gc.noted where {notes}) listed, {owners}
                    where {ownerRules}))) end
                offset 0) noted,
             lateral (select {columns} from public.ingest_job j where {job} offset 0) j offset 0)
            """;

    public KeysetPager windows(Database db, String cursor) {
        return this == FULL
                ? new KeysetPager(db, JOB, JOB.id, cursor)
                : new KeysetPager(db, NOTED, NOTED.jobId, cursor);
    }

    /** A subquery that has at least every job of the window which has no documents. */
    public static Sql maybeEmpty(Window window) {
        return Sql.of(MAYBE_EMPTY)
                .with("columns", Access.readable(JOB))
                .with("jobs", window.holds(JOB.id))
                .with("documents", window.holds(DOCUMENT.ingestJobId))
                .with("most", window.size() + window.size() / 4);
    }

    /** A subquery that has at least all garbage of the window. */
    Sql jobsIn(Window window, Rules rules) {
        return this == FULL
                ? maybeEmpty(window)
                : Sql.of(OF_NOTES)
                        .with("columns", Access.readable(JOB))
                        .with("job", HostTables.jobsAmong(Sql.of("array[noted.id]")))
                        .with("notes", window.holds(NOTED.jobId))
                        .with("owners", HostTables.ownersOf("listed.namespace_id"))
                        .with("ownerRules", rules.aboutOwners())
                        .with("jobRules", rules.about(About.ROW, About.RECORDS));
    }
}
