package ingestgc.archive;

import ingestgc.archive.ColumnMapping.Layout;
import ingestgc.archive.History.CollectedJob;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import ingestgc.rule.Rules;
import ingestgc.sweep.Candidate;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jooq.impl.DSL;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/**
 * A collected job with its latest copy, and what stands in the way of restoring it.
 *
 * @param batchId the deletion that made the copy
 * @param externalKey a hash of its namespace and its external id, or null if it has none
 */
record RestoreCandidate(
        String id,
        String namespace,
        String organization,
        @Nullable UUID externalKey,
        UUID batchId,
        List<String> columns,
        boolean sameOid,
        @Nullable NotRestoredReason obstacle) {
    /**
     * One deletion of a job, with the external id that the job had in that batch. If the latest copy is from the same
     * batch, that spares the server a search of the batch's array. If not, the server searches. It also searches
     * if {@code batch} is empty, which is for an external id that is not known or was not valid UTF-8.
     */
    record Deletion(String id, String namespace, String externalId, String batch) {
        static Deletion of(CollectedJob job) {
            String externalId = Objects.requireNonNullElse(job.externalId(), "");
            boolean externalIdIsExact = !externalId.contains("\uFFFD");
            return new Deletion(
                    job.id(),
                    job.namespace(),
                    externalId,
                    externalIdIsExact ? job.batchId().toString() : "");
        }
    }

    /**
     * Looks the jobs up. A copy that is dated in the future was made under a wrong clock, and so is not taken for the
     * latest. The ORDER BY on the external id makes the planner use that index, whatever the statistics.
     */
    static List<RestoreCandidate> lookUp(
            Database db, List<Deletion> jobs, boolean named, Optional<String> givenExternalId) {
        return Sql.of("""
                select deletion.id, job.namespace, organization, latest.batch_id, columns,
                       md5(job.namespace || ' ' || nullif(job.external_id, ''))::uuid as external_key,
                       relation = 'public.ingest_job'::regclass as same_oid,
                       case when {exists} then 'already-back'
                            when not {named} and exists (select from ingest_gc.restored where job_id = deletion.id and batch_id = latest.batch_id)
                            then 'already-restored'
                            when job.namespace <> '' and organization is null then 'namespace-gone'
                            when latest.batch_id is null then 'no-copy'
                            when (select job.external_id <> '' from public.ingest_job
                                  where "namespaceId" = job.namespace and "externalId" between job.external_id and job.external_id
                                  order by "externalId" limit 1)
                            then 'external-id-taken' end as obstacle
                from {deletions} deletion
                left join lateral (
                    select c.batch_id, c.namespace_id, columns, relation,
                           case when c.batch_id::text <> batch then coalesce(external_ids[array_position(job_ids, deletion.id)], '') end as external_id
                    from ingest_gc.copy, lateral (select * from ingest_gc.collected
                                                  where (batch_id, namespace_id) = (copy.batch_id, copy.namespace_id) offset 0) c
                    where job_id = deletion.id and {usable} order by at > now(), at desc limit 1) latest on true
                cross join lateral (select coalesce(latest.namespace_id, deletion.namespace) as namespace,
                                           coalesce({givenExternalId}, latest.external_id, deletion.external_id) as external_id) job
                left join lateral (select o.id as organization from {owners} where {active}) owners on true
                """)
                .with("exists", HostTables.jobExists("deletion.id"))
                .with("named", named)
                .with("deletions", Sql.table(Deletion.class, jobs))
                .with("givenExternalId", DSL.val(givenExternalId.orElse(null), SQLDataType.CLOB))
                .with("usable", History.copyIsUsable("deletion.id"))
                .with("owners", HostTables.ownersOf("job.namespace"))
                .with("active", Rules.ownersAreActive())
                .list(db, RestoreCandidate.class);
    }

    Deletion deletion() {
        return new Deletion(id, namespace, "", "");
    }

    /** Identifies its row in {@code ingest_gc.copy}. */
    record CopyKey(String id, UUID batch) {}

    static Sql copyKeys(List<RestoreCandidate> jobs) {
        return Sql.table(
                CopyKey.class,
                jobs.stream().map(job -> new CopyKey(job.id, job.batchId)).toList());
    }

    Layout layout() {
        return new Layout(columns, sameOid);
    }

    Candidate candidate() {
        return new Candidate(id, namespace, organization, "");
    }
}
