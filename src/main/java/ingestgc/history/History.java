package ingestgc.history;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.Tables.RUN;
import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.countDistinct;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.row;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.selectDistinct;
import static org.jooq.impl.DSL.selectOne;
import static org.jooq.impl.DSL.trueCondition;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.generated.CollectedJobTable;
import ingestgc.input.UsageException;
import ingestgc.outbox.Outbox;
import ingestgc.rule.Scope;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Query;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;

/**
 * The jobs that were collected, narrowed by whichever of these filters are given.
 *
 * @param youngerThan only the jobs whose last update was less than this long ago
 */
public record History(
        Optional<UUID> run,
        Optional<Instant> since,
        Optional<Instant> until,
        Optional<Duration> youngerThan,
        Scope scope) {
    /** Over {@code collected_job c}: it has a copy that may be restored. */
    public static final Condition IS_RESTORABLE = COLLECTED
            .RESTORABLE_UNTIL
            .isNotNull()
            .and(COLLECTED.RESTORABLE_UNTIL.gt(NOW).or(ON_HOLD.row("c")));

    private static final Condition TOLD = Outbox.told("c.job_id");

    private static final int PAGE = 5_000;
    private static final int TOTALS_PAGE = 50_000;

    private static final Sql ENTRY = Sql.of("""
            job_id as id, namespace_id as namespace, organization_id as organization, status,
            {externalId} as external_id, run_id, collected_at,
            case when {restorable} then restorable_until end as restorable_until, {held} as held, restored_at, batch_id,
            updated_at at time zone 'UTC' as updated_at, {told} as told""")
            .with("told", TOLD)
            .with("externalId", Sql.customerText(COLLECTED.EXTERNAL_ID))
            .with("restorable", IS_RESTORABLE)
            .with("held", ON_HOLD.row("c"));

    /**
     * One deletion of one job. What is no longer known, or never was, is null.
     *
     * @param held whether a hold keeps its copy, even after {@code restorableUntil}
     * @param told see {@link Outbox#told}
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
            boolean told,
            @JsonIgnore @Nullable Instant updatedAt,
            @JsonIgnore UUID batchId) {}

    /** How many of an organization's jobs were collected, how many of those came back, and of how many it was told. */
    public record Total(@Nullable String id, long collected, long restored, long told) {}

    /** How many jobs are still gone, and how many of those have a copy. */
    public record StillDeleted(long jobs, long restorable) {}

    /** The oldest first. They are read a page at a time, with no transaction open in between. */
    public Stream<CollectedJob> entries(Database db) {
        return entries(db, trueCondition());
    }

    /** The id of each job once, however often it was collected. */
    public Stream<String> jobIds(Database db) {
        CollectedJobTable later = CollectedJobTable.COLLECTED_JOB.as("later");
        Sql isLast = Sql.of("""
                not exists (select from ingest_gc.collected_job later where later.job_id = c.job_id
                            and ((later.collected_at, later.batch_id) > (c.collected_at, c.batch_id)
                                and {chosen}) is true offset 0)""");
        return entries(db, isLast.with("chosen", chosen(later)).asCondition()).map(CollectedJob::id);
    }

    private Stream<CollectedJob> entries(Database db, Condition wanted) {
        Sql page = Sql.of("""
                select {entry} from (
                    select {columns} from ingest_gc.collected_job c where {chosen} and {wanted} and {after}
                    order by collected_at, job_id, batch_id limit {page}) c
                """)
                .with("entry", ENTRY)
                .with(
                        "columns",
                        Sql.of("job_id, batch_id, run_id, namespace_id, organization_id, status, external_id,"
                                + " collected_at, restorable_until, restored_at, updated_at"))
                .with("chosen", chosen(COLLECTED))
                .with("wanted", wanted)
                .with("page", PAGE);
        return KeysetPager.rows(
                PAGE,
                last -> page.with("after", last.map(History::after).orElse(trueCondition()))
                        .list(db.under(LONG_INDEXED), CollectedJob.class));
    }

    /** The test of the time alone lets the planner use the index on it. */
    private static Condition after(CollectedJob last) {
        return COLLECTED
                .COLLECTED_AT
                .ge(last.collectedAt())
                .and(row(COLLECTED.COLLECTED_AT, COLLECTED.JOB_ID, COLLECTED.BATCH_ID)
                        .gt(last.collectedAt(), last.id(), last.batchId()));
    }

    /** Those of these jobs that the filters leave in. */
    public List<String> among(Database db, List<String> jobs) {
        return Sql.of(selectDistinct(COLLECTED.JOB_ID)
                        .from(COLLECTED)
                        .where(Sql.among(COLLECTED.JOB_ID, jobs), Sql.filterOnly(chosen(COLLECTED))))
                .list(db.under(LONG_INDEXED), String.class);
    }

    /**
     * Every deletion of these jobs, the latest first. One that is dated in the future was made under a wrong clock, and
     * comes last.
     */
    public static List<CollectedJob> of(Database db, List<String> jobs) {
        return Sql.of("select {entry} from ingest_gc.collected_job c where job_id = any({jobs})"
                        + " order by collected_at > now(), collected_at desc")
                .with("entry", ENTRY)
                .with("jobs", jobs)
                .list(db.under(LONG_INDEXED), CollectedJob.class);
    }

    /** Counts those that were not restored, of these jobs or, if none is given, of all. */
    public StillDeleted countStillDeleted(Database db, List<String> jobs) {
        return Sql.of(select(
                                countDistinct(COLLECTED.JOB_ID).as("jobs"),
                                countDistinct(COLLECTED.JOB_ID)
                                        .filterWhere(IS_RESTORABLE)
                                        .as("restorable"))
                        .from(COLLECTED)
                        .where(
                                chosen(COLLECTED),
                                COLLECTED.RESTORED_AT.isNull(),
                                jobs.isEmpty() ? noCondition() : Sql.among(COLLECTED.JOB_ID, jobs)))
                .one(db.under(REPORT), StillDeleted.class);
    }

    public Stream<Total> totals(Database db) {
        Function<Condition, Query> page = after -> select(
                        COLLECTED.ORGANIZATION_ID.as("id"),
                        DSL.count().as("collected"),
                        DSL.count(COLLECTED.RESTORED_AT).as("restored"),
                        DSL.count().filterWhere(TOLD).as("told"))
                .from(COLLECTED)
                .where(chosen(COLLECTED), after)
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

    private Condition chosen(CollectedJobTable rows) {
        return scope.rowsOf(rows)
                .and(run.map(rows.RUN_ID::eq).orElse(noCondition()))
                .and(since.map(rows.COLLECTED_AT::ge).orElse(noCondition()))
                .and(until.map(rows.COLLECTED_AT::lt).orElse(noCondition()))
                .and(youngerThan
                        .map(age -> condition("{0} > {1} at time zone 'UTC'", rows.UPDATED_AT, ServerTime.ago(age)))
                        .orElse(noCondition()));
    }
}
