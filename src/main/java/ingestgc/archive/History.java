package ingestgc.archive;

import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.Tables.RESTORED;
import static ingestgc.db.Tables.RUN;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectOne;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.hold.HoldConditions;
import ingestgc.input.UsageException;
import ingestgc.rule.Scope;
import java.time.Instant;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;

/** The jobs that were collected, narrowed by whichever of these filters are given. */
public record History(
        List<String> jobs, Optional<UUID> run, Optional<Instant> since, Optional<Instant> until, Scope scope) {
    /** A page ends with the batch in which it reaches this many jobs. */
    private static final int PAGE = 5_000;

    private static final int TOTALS = 50_000;

    /** So many ids are remembered at a time, to tell whether a job was collected more than once. */
    private static final int IDS_PER_PASS = 200_000;

    /**
     * One deletion of one job. What is no longer known, or never was, is null.
     *
     * @param held whether a hold keeps its copy, even after {@code restorableUntil}
     */
    public record CollectedJob(
            String id,
            String namespace,
            @Nullable String organization,
            @Nullable String status,
            @Nullable String externalId,
            UUID runId,
            Instant collectedAt,
            @Nullable Instant restorableUntil,
            boolean held,
            @Nullable Instant restoredAt,
            @JsonIgnore UUID batchId) {}

    /** How many of an organization's jobs were collected, and how many of those came back. */
    public record Total(@Nullable String id, long collected, long restored) {}

    /** Every deletion of these jobs. */
    public static History of(List<String> jobs) {
        return new History(jobs, Optional.empty(), Optional.empty(), Optional.empty(), Scope.ALL);
    }

    /** Whether the copy that {@code ingest_gc.collected c} made of this job may be restored. */
    static Sql copyIsUsable(Sql job) {
        return Sql.of("(c.restorable_until > now() or {held})").with("held", isHeld(job));
    }

    private static Sql isHeld(Sql job) {
        return Sql.of("({owner} or {job})")
                .with("owner", HoldConditions.COLLECTED_OWNER)
                .with("job", HoldConditions.job(job));
    }

    /**
     * One deletion of each job. A large selection is read in several passes, each for a share of the ids, so that
     * memory stays bounded.
     */
    Stream<CollectedJob> distinctJobs(Database db) {
        int passes = !jobs.isEmpty()
                ? 1
                : Sql.of("select 1 + coalesce(sum(jobs), 0) / {most} from ingest_gc.collected c where {chosen}")
                        .with("most", IDS_PER_PASS)
                        .with("chosen", rows())
                        .one(db.under(TransactionProfile.REPORT), Integer.class);
        return IntStream.range(0, passes).boxed().flatMap(pass -> {
            Set<String> seen = new HashSet<>();
            Sql share = Sql.of("abs(hashtext(job.id) % {passes}) = {pass}")
                    .with("passes", passes)
                    .with("pass", pass);
            return entries(db, share, PAGE * passes).filter(job -> seen.add(job.id()));
        });
    }

    /** The oldest first. They are read a page at a time, with no transaction open in between. */
    public Stream<CollectedJob> entries(Database db) {
        return entries(db, Sql.of("true"), PAGE);
    }

    private Stream<CollectedJob> entries(Database db, Sql wanted, int page) {
        return KeysetPager.rows(
                1,
                last -> Sql.of("""
                select job.id, namespace_id as namespace, organization_id as organization, job.status, {externalId} as external_id,
                       run_id, at as collected_at, batch_id, {held} as held,
                               (select at from ingest_gc.restored
                                where exists (table ingest_gc.restored) and job_id = job.id and batch_id = c.batch_id) as restored_at,
                       (select restorable_until from ingest_gc.copy
                        where job_id = job.id and batch_id = c.batch_id and {usable}) as restorable_until
                from (select *, sum(jobs) over (order by at, batch_id, namespace_id) - jobs as before
                      from (select * from ingest_gc.collected c where {chosen} and {after}
                            order by at, batch_id, namespace_id limit {page}) c) c,
                     unnest(case when before < {page} then job_ids end, case when before < {page} then statuses end,
                            case when before < {page} then external_ids end) with ordinality job (id, status, external_id, place)
                where ({every} or job.id in (select unnest({jobs}))) and {wanted}
                order by at, batch_id, namespace_id, place
                """)
                        .with("chosen", rows())
                        .with("after", last.map(History::after).orElse(Sql.of("true")))
                        .with("page", page)
                        .with("wanted", wanted)
                        .with("externalId", Sql.customerText("job.external_id"))
                        .with("held", isHeld(Sql.of("job.id")))
                        .with("usable", copyIsUsable(Sql.of("job.id")))
                        .with("every", jobs.isEmpty())
                        .with("jobs", jobs)
                        .list(db.under(TransactionProfile.REPORT), CollectedJob.class));
    }

    public Stream<Total> totals(Database db) {
        return KeysetPager.rows(
                TOTALS,
                last -> Sql.of("""
 select organization_id as id, sum(jobs) as collected,
        sum((select count(*) from ingest_gc.restored r
             where (r.batch_id, r.namespace_id) = (c.batch_id, c.namespace_id))) as restored
 from ingest_gc.collected c where {chosen} and ({first} or organization_id > {after})
 group by 1 order by 1 nulls first limit {page}
 """)
                        .with("chosen", rows())
                        .with("first", last.isEmpty())
                        .with("after", last.map(Total::id).orElse(""))
                        .with("page", TOTALS)
                        .list(db.under(TransactionProfile.REPORT), Total.class));
    }

    public static Optional<Instant> lastRestored(Session db, List<String> jobs) {
        return Sql.of(select(DSL.max(RESTORED.AT)).from(RESTORED).where(RESTORED.JOB_ID.in(jobs)))
                .first(db, Instant.class);
    }

    /** Refuses a run that is not in the history, since a mistyped id would look like a run that deleted nothing. */
    public void requireKnownRun(Database db) {
        Function<UUID, Sql> known = id -> Sql.of(selectOne()
                .whereExists(selectOne().from(RUN).where(RUN.ID.eq(id)))
                .orExists(selectOne().from(COLLECTED).where(COLLECTED.RUN_ID.eq(id))));
        run.filter(id -> known.apply(id).run(db.under(TransactionProfile.REPORT)) == 0)
                .ifPresent(id -> {
                    throw new UsageException(
                            "no run in the history has the id " + id + "; `ingest-gc status` lists the latest");
                });
    }

    /**
     * The filters, as a condition on {@code ingest_gc.collected}. The jobs' ids have no index, since that would slow
     * every deletion for the sake of a rare question.
     */
    Condition rows() {
        return scope.rowsOf(COLLECTED)
                .and(run.map(COLLECTED.RUN_ID::eq).orElse(noCondition()))
                .and(since.map(COLLECTED.AT::ge).orElse(noCondition()))
                .and(until.map(COLLECTED.AT::lt).orElse(noCondition()))
                .and(
                        jobs.isEmpty()
                                ? noCondition()
                                : Sql.of("c.job_ids && {jobs}")
                                        .with("jobs", jobs)
                                        .asCondition());
    }

    private static Sql after(CollectedJob last) {
        return Sql.of("at >= {at} and (at, batch_id, namespace_id) > ({at}, {batch}, {namespace})")
                .with("at", last.collectedAt())
                .with("batch", last.batchId())
                .with("namespace", last.namespace());
    }
}
