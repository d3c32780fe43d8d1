package ingestgc.restore;

import ingestgc.batch.Candidate;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.history.History;
import ingestgc.host.HostTables;
import ingestgc.restore.ColumnMapping.Layout;
import ingestgc.rule.Rules;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.jooq.impl.DSL;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/**
 * A job that is to be restored, with the details of its latest undo copy and any reason why the job cannot be restored.
 *
 * @param externalKey a hash of the job's namespace and external id, or null if the job has no external id
 * @param batchId the id of the batch that deleted the job and made the undo copy
 * @param obstacle the reason why the job cannot be restored, or null if none is known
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
     * Looks up each job id in {@code jobs}, and returns the job's latest restorable undo copy and any reason why the
     * job cannot be restored. An undo copy with a future date must have been made while the server's clock was wrong,
     * so it is treated as older than the job's other undo copies.
     *
     * <p>A subquery checks whether another job now has the same external id. That subquery has an ORDER BY only to make
     * PostgreSQL use the index on the external id, regardless of the table's statistics.
     *
     * @param named whether the operator gave the job ids explicitly. If false, a job is not restored from an undo copy
     *     that an earlier restore has already used.
     * @param givenExternalId the external id given with {@code --set}, which replaces each job's saved external id
     */
    static List<RestoreCandidate> lookUp(
            Database db, List<String> jobs, boolean named, Optional<String> givenExternalId) {
        return Sql.of("""
                select wanted.id, namespace, organization, batch_id, columns,
                       relation = 'public.ingest_job'::regclass as same_oid,
                       md5(namespace || ' ' || external_id)::uuid as external_key,
                       case when {exists} then 'already-back'
                            when restored_at is not null and not {named} then 'already-restored'
                            when namespace is not null and organization is null then 'namespace-gone'
                            when restorable is not true then 'no-copy'
                            when (select true from public.ingest_job
                                  where "namespaceId" = namespace and "externalId" between external_id and external_id
                                  order by "externalId" limit 1)
                            then 'external-id-taken' end as obstacle
                from unnest({jobs}) wanted (id)
                left join lateral (
                    select batch_id, namespace_id collate "default" as namespace,
                           coalesce({givenExternalId}, external_id) as external_id,
                           layout_id, restored_at, {restorable} as restorable
                    from ingest_gc.collected_job c where job_id = wanted.id
                    order by restorable desc, collected_at > now(), collected_at desc limit 1) latest on true
                left join lateral (
                    select columns, relation from ingest_gc.copy_layout where id = layout_id offset 0) layout on true
                left join lateral (select o.id as organization from {owners} where {active}) owners on true
                """)
                .with("exists", HostTables.jobExists("wanted.id"))
                .with("jobs", jobs)
                .with("named", named)
                .with("givenExternalId", DSL.val(givenExternalId.orElse(null), SQLDataType.CLOB))
                .with("restorable", History.IS_RESTORABLE)
                .with("owners", HostTables.bareOwnersOf("latest.namespace"))
                .with("active", Rules.ownersAreActive())
                .list(db, RestoreCandidate.class);
    }

    Layout layout() {
        return new Layout(columns, sameOid);
    }

    Candidate candidate() {
        return new Candidate(id, namespace, organization, "");
    }
}
