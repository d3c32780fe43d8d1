package ingestgc.rule;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.db.TransactionProfile.REPORT;

import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.hold.Holds;
import ingestgc.hold.Holds.Target;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import java.util.List;
import java.util.stream.Stream;

/**
 * Finds the jobs, namespaces and organizations within a {@link Scope} that an operator has put on hold to prevent
 * deletion. A job on hold is found even if it has already been deleted.
 */
public record HeldInScope(Database db, Scope scope) {
    private static final int PAGE = 5_000;

    private static final String JOBS = """
            select distinct h.id from ingest_gc.hold h
            where h.kind = 'job' and h.id > {after} and {inForce} and exists (
                select from (select n.id collate "default", o.id collate "default"
                             from public.ingest_job j, {owners} where {job}
                             union all
                             select namespace_id collate "default", organization_id from ingest_gc.collected_job
                             where job_id = h.id
                             union all
                             select namespace_id collate "default", organization_id from ingest_gc.event
                             where job_id = h.id
                             offset 0) owner (namespace_id, organization_id)
                where {scope} offset 0)
            order by h.id limit {page}
            """;

    /**
     * Returns the jobs within {@code scope} that an operator has put on hold individually, rather than through their
     * namespace or organization. The stream reads from the database one page at a time.
     */
    public Stream<Target> jobs() {
        Sql page = Sql.of(JOBS)
                .with("inForce", Holds.IN_FORCE)
                .with("owners", HostTables.bareOwnersOf("j.\"namespaceId\""))
                .with("job", HostTables.jobWithId("h.id"))
                .with("scope", scope.rowsOf(KNOWN_OWNER))
                .with("page", PAGE);
        return KeysetPager.<String>rows(
                        PAGE,
                        last -> page.with("after", last.orElse("")).list(db.withProfile(LONG_INDEXED), String.class))
                .map(id -> new Target(IdKind.JOB.label(), id));
    }

    /**
     * Returns the namespaces and organizations that an operator has put on hold to prevent the deletion of their jobs.
     * Only the namespaces within {@code scope} and their organizations are considered.
     */
    public List<Target> owners() {
        return Sql.of("""
                select distinct h.kind, h.id from ingest_gc.hold h
                join (select id collate "default", "organizationId" collate "default" from public.namespace
                      union select namespace_id, organization_id from ingest_gc.owner
                      union select null, id from public.organization) owner (namespace_id, organization_id)
                  on (h.kind, h.id) in (('namespace', namespace_id), ('organization', organization_id))
                where h.kind in ('namespace', 'organization') and {scope} order by 1 desc, 2
                """).with("scope", scope.rowsOf(KNOWN_OWNER)).list(db.withProfile(REPORT), Target.class);
    }
}
