package ingestgc.archive;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.hold.HoldConditions.ON_HOLD;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.hold.Holds.Target;
import ingestgc.hold.Pause;
import ingestgc.host.IdKind;
import ingestgc.rule.Scope;
import ingestgc.sweep.Rejections;
import ingestgc.time.Deadline;
import ingestgc.webhook.Outbox;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.LongAdder;

/** Erases at once what we store of some jobs, namespaces or organizations. Only ids, statuses and times remain. */
public record ErasureRequest(Database db, List<Target> targets, Scope scope) {
    private static final int PAGE = 50_000;
    private static final int STEP = 1_000;

    /** The next jobs of which there is anything to erase, each with the batches that collected it. */
    private static final String FIND = """
            select job, coalesce(max(namespace_id), '') as namespace, coalesce(max(organization_id), '') as organization,
                   coalesce(array_agg(batch_id) filter (where batch_id is not null), '{}')::text as batches
            from (select job collate "C", namespace_id, organization_id, batch_id
                  from ingest_gc.collected c, unnest(job_ids, external_ids) jobs (job, external_id)
                  where (namespace_id = any({namespaces}) or organization_id = any({organizations}) or job_ids && {jobs})
                    and (external_id is not null or exists (select from ingest_gc.copy where job_id = job offset 0))
                  union all
                  select job_id, namespace_id collate "default", organization_id, null from ingest_gc.event where body is not null
                  union all
                  select job_id, namespace_id, organization_id, null from ingest_gc.owed
                  union all
                  select job_id, n.id, n."organizationId", null from ingest_gc.rejected
                         join public.ingest_job j on j.id = job_id join public.namespace n on n.id = j."namespaceId"
                  ) owner (job, namespace_id, organization_id, batch_id)
            where (namespace_id = any({namespaces}) or organization_id = any({organizations}) or job = any({jobs}))
              and {scope} and job > {after}
            group by job order by job limit {page}
            """;

    private static final String ERASE = """
            delete from ingest_gc.copy where job_id = any({jobs});
            update ingest_gc.collected
            set external_ids = array(select case when job not in (select unnest({jobs})) then external_id end
                                     from unnest(job_ids, external_ids) with ordinality jobs (job, external_id, position) order by position)
            where external_ids is not null and (batch_id, namespace_id) in (
                select unnest(batches::uuid[]), namespace from {stored} stored)
            """;

    /** The number of jobs whose records were erased, and of those that a hold preserved. */
    public record Erased(boolean dryRun, long jobs, long preserved) {}

    /** A job of which something is stored. Its batches are the text of an array of ids. */
    private record Stored(String job, String namespace, String organization, String batches) {}

    public Erased run(boolean dryRun, Deadline deadline) {
        LongAdder found = new LongAdder();
        LongAdder erased = new LongAdder();
        try {
            Chunks.each(KeysetPager.rows(PAGE, this::page), STEP, jobs -> {
                if (deadline.isOver()) {
                    throw new GaveUpException(
                            "stopped after erasing " + erased + " jobs; the same command goes on from there");
                }
                found.add(jobs.size());
                erased.add(db.transaction(LONG_INDEXED, tx -> step(tx, jobs, dryRun)));
            });
        } finally {
            if (!dryRun) {
                Outbox.awaitPrefetchedClaims(db);
            }
        }
        if (!dryRun) {
            // The rejection of a job that is gone has no owner, so all of those are dropped.
            Rejections.forgetDeletedJobs().with("limit", Integer.MAX_VALUE).run(db.under(LONG_INDEXED));
        }
        return new Erased(dryRun, erased.sum(), found.sum() - erased.sum());
    }

    private List<Stored> page(Optional<Stored> last) {
        return Sql.of(FIND)
                .with("jobs", ids(IdKind.JOB))
                .with("namespaces", ids(IdKind.NAMESPACE))
                .with("organizations", ids(IdKind.ORGANIZATION))
                .with("scope", scope.rowsOf(KNOWN_OWNER))
                .with("after", last.map(Stored::job).orElse(""))
                .with("page", PAGE)
                .list(db.under(REPORT), Stored.class);
    }

    private List<String> ids(IdKind kind) {
        return targets.stream()
                .filter(target -> target.kind().equals(kind.label()))
                .map(Target::id)
                .toList();
    }

    /** {@code hold} waits for a step that is in progress. Returns how many of the jobs no hold covers. */
    private static int step(SqlExecutor tx, List<Stored> jobs, boolean dryRun) {
        Sql findUnheld = Sql.of("select * from {stored} stored where not {held}")
                .with("stored", Sql.table(Stored.class, jobs))
                .with("held", ON_HOLD.job("job").or(ON_HOLD.owner("namespace", "organization")));
        List<Stored> unheld = Pause.TAKE_SHARED_LOCK.then(findUnheld).list(tx, Stored.class);
        List<String> ids = unheld.stream().map(Stored::job).toList();
        if (!dryRun) {
            Sql.of(ERASE)
                    .with("jobs", ids)
                    .with("stored", Sql.table(Stored.class, unheld))
                    .then(Rejections.forget(ids))
                    .then(Outbox.withdrawJobs(ids, "it was erased"))
                    .run(tx);
        }
        return unheld.size();
    }
}
