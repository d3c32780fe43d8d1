package ingestgc.archive;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.Tables.RESTORED;
import static ingestgc.db.Tables.RUN;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.row;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectCount;
import static org.jooq.impl.DSL.selectOne;
import static org.jooq.impl.DSL.trueCondition;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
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
import org.jooq.Field;
import org.jooq.Query;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;

/** The jobs that were collected, narrowed by whichever of these filters are given. */
public record History(
        List<String> jobs, Optional<UUID> run, Optional<Instant> since, Optional<Instant> until, Scope scope) {
    /** One row of {@code ingest_gc.collected} has many jobs. A page ends with the row in which it reaches this many. */
    private static final int PAGE = 5_000;

    private static final int TOTALS_PAGE = 50_000;

    /** So many ids are remembered at a time, to tell whether a job was collected more than once. */
    private static final int IDS_PER_PASS = 200_000;

    private static final String ENTRIES = """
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
                        case when before < {page} then external_ids end) with ordinality job (id, status, external_id, position)
            where ({every} or job.id in (select unnest({jobs}))) and {wanted}
            order by at, batch_id, namespace_id, position
            """;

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
    static Condition copyIsUsable(String job) {
        return COLLECTED.RESTORABLE_UNTIL.gt(NOW).or(isHeld(job));
    }

    private static Condition isHeld(String job) {
        return ON_HOLD.ownerOf("c").or(ON_HOLD.job(job));
    }

    /**
     * One deletion of each job. A large selection is read in several passes, each for a part of the ids, so that
     * memory stays bounded.
     */
    Stream<CollectedJob> distinctJobs(Database db) {
        Sql total = Sql.of(select(DSL.sum(COLLECTED.JOBS)).from(COLLECTED).where(rows()));
        int passes = jobs.isEmpty()
                ? 1 + (int) (total.first(db.under(REPORT), Long.class).orElse(0L) / IDS_PER_PASS)
                : 1;
        return IntStream.range(0, passes).boxed().flatMap(pass -> {
            Set<String> seen = new HashSet<>();
            Sql inThisPass = Sql.of("abs(hashtext(job.id) % {passes}) = {pass}")
                    .with("passes", passes)
                    .with("pass", pass);
            return entries(db, inThisPass, PAGE * passes).filter(job -> seen.add(job.id()));
        });
    }

    /** The oldest first. They are read a page at a time, with no transaction open in between. */
    public Stream<CollectedJob> entries(Database db) {
        return entries(db, Sql.of("true"), PAGE);
    }

    private Stream<CollectedJob> entries(Database db, Sql wanted, int page) {
        Sql entries = Sql.of(ENTRIES)
                .with("chosen", rows())
                .with("page", page)
                .with("wanted", wanted)
                .with("externalId", Sql.customerText(field("job.external_id", String.class)))
                .with("held", isHeld("job.id"))
                .with("usable", copyIsUsable("job.id"))
                .with("every", jobs.isEmpty())
                .with("jobs", jobs);
        return KeysetPager.rows(
                1,
                last -> entries.with("after", last.map(History::after).orElse(trueCondition()))
                        .list(db.under(REPORT), CollectedJob.class));
    }

    public Stream<Total> totals(Database db) {
        Field<Integer> restored = field(selectCount()
                .from(RESTORED)
                .where(RESTORED.BATCH_ID.eq(COLLECTED.BATCH_ID), RESTORED.NAMESPACE_ID.eq(COLLECTED.NAMESPACE_ID)));
        Function<Condition, Query> page = after -> select(
                        COLLECTED.ORGANIZATION_ID.as("id"),
                        DSL.sum(COLLECTED.JOBS).as("collected"),
                        DSL.sum(restored).as("restored"))
                .from(COLLECTED)
                .where(rows(), after)
                .groupBy(COLLECTED.ORGANIZATION_ID)
                .orderBy(COLLECTED.ORGANIZATION_ID.nullsFirst())
                .limit(TOTALS_PAGE);
        return KeysetPager.rows(
                TOTALS_PAGE,
                last -> Sql.of(page.apply(last.map(Total::id)
                                .map(COLLECTED.ORGANIZATION_ID::gt)
                                .orElse(noCondition())))
                        .list(db.under(REPORT), Total.class));
    }

    public static Optional<Instant> lastRestored(SqlExecutor db, List<String> jobs) {
        return Sql.of(select(DSL.max(RESTORED.AT)).from(RESTORED).where(RESTORED.JOB_ID.in(jobs)))
                .first(db, Instant.class);
    }

    /** Refuses a run that is not in the history, since a mistyped id would look like a run that deleted nothing. */
    public void requireKnownRun(Database db) {
        run.ifPresent(id -> {
            Query known = selectOne()
                    .whereExists(selectOne().from(RUN).where(RUN.ID.eq(id)))
                    .orExists(selectOne().from(COLLECTED).where(COLLECTED.RUN_ID.eq(id)));
            if (Sql.of(known).run(db.under(REPORT)) == 0) {
                throw new UsageException(
                        "no run in the history has the id " + id + "; `ingest-gc status` lists the latest");
            }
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

    /** The test of the time alone lets the planner use the index on it. */
    private static Condition after(CollectedJob last) {
        return COLLECTED
                .AT
                .ge(last.collectedAt())
                .and(row(COLLECTED.AT, COLLECTED.BATCH_ID, COLLECTED.NAMESPACE_ID)
                        .gt(last.collectedAt(), last.batchId(), last.namespace()));
    }
}
