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
 * A deleted job that an operator has asked to restore. The record identifies the saved row (undo copy) from which to
 * restore the job.
 *
 * @param externalKey a hash of the job's namespace and {@code externalId}, or null if the job has no
 *     {@code externalId}. Two jobs in a namespace cannot share that value, and a dry run uses the hash to detect
 *     duplicates.
 * @param batchId the id of the batch that deleted the job and saved its row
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
     * Looks up whether each job in {@code jobs} can be restored. Each result identifies the job's latest usable saved
     * row, or gives the reason why the job cannot be restored.
     *
     * @param named whether the operator gave the job ids explicitly. If false, jobs that have already been restored
     *     once are skipped.
     * @param givenExternalId the external id given with {@code --set}, which replaces each job's saved external id
     */
    static List<RestoreCandidate> lookUp(
            Database db, List<String> jobs, boolean named, Optional<String> givenExternalId) {
        // The ORDER BY on externalId only makes PostgreSQL use that column's index, whatever the table's statistics
        // say.
        //
        // An undo copy with a future date was made while the server's clock was wrong. Sorting by collected_at > now()
        // treats such a copy as older than the job's other copies.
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
