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
 * A filtered view of the history of jobs that ingest-gc has deleted. The history is the table
 * {@code ingest_gc.collected_job}, which has one entry for each deletion of a job. An entry must match all the filters
 * that are present.
 *
 * @param run selects the jobs that were deleted by the run with this id
 * @param since selects the jobs that were deleted at or after this time
 * @param until selects the jobs that were deleted before this time
 * @param youngerThan selects the jobs that are younger than this age. A job's age is measured from the
 *     {@code updatedAt} time that the job had when it was deleted.
 */
public record History(
        Optional<UUID> run,
        Optional<Instant> since,
        Optional<Instant> until,
        Optional<Duration> youngerThan,
        Scope scope) {
    /**
     * A condition that is true if a history entry has an undo copy from which its job may be restored. The undo copy
     * must not have expired, unless an operator has protected it with a hold. The table {@code collected_job} must have
     * the alias {@code c}.
     */
    public static final Condition IS_RESTORABLE = COLLECTED
            .RESTORABLE_UNTIL
            .isNotNull()
            .and(COLLECTED.RESTORABLE_UNTIL.gt(NOW).or(ON_HOLD.row("c")));

    private static final Condition TOLD = Outbox.mayHaveNotified("c.job_id");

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
     * A history entry, which describes one deletion of one job. A component is null if its value is unknown or has been
     * erased.
     *
     * @param restorableUntil the expiry time of the job's undo copy, or null if there is no undo copy that may be
     *     restored
     * @param held whether an operator has protected the entry with a hold, in which case the undo copy is kept even
     *     after {@code restorableUntil}
     * @param told whether the customer may have been notified of the deletion, as defined by
     *     {@link Outbox#mayHaveNotified}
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

    /**
     * The counts of one organization's job deletions, as recorded in the history of deleted jobs.
     *
     * @param id the organization's id, or null if the organization is unknown
     * @param collected the number of deletions
     * @param restored the number of those deletions that were undone
     * @param told the number of those deletions for which a webhook may have reached the customer
     */
    public record Total(@Nullable String id, long collected, long restored, long told) {}

    /**
     * The number of deleted jobs that have not been restored.
     *
     * @param restorable the number of those jobs that still have an undo copy from which they may be restored
     */
    public record StillDeleted(long jobs, long restorable) {}

    /**
     * Returns the history entries that match the filters, oldest first. The stream reads one page at a time, and keeps
     * no transaction open between pages.
     */
    public Stream<CollectedJob> entries(Database db) {
        return entries(db, trueCondition());
    }

    /**
     * Returns the ids of the deleted jobs that match the filters. Each id appears once, even if the job was deleted
     * several times.
     */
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
                        .list(db.withProfile(LONG_INDEXED), CollectedJob.class));
    }

    /**
     * Returns the keyset pagination condition that selects the history entries that follow {@code last}. The separate
     * comparison of {@code collected_at} is logically redundant, but allows the planner to use the index on that
     * column.
     */
    private static Condition after(CollectedJob last) {
        return COLLECTED
                .COLLECTED_AT
                .ge(last.collectedAt())
                .and(row(COLLECTED.COLLECTED_AT, COLLECTED.JOB_ID, COLLECTED.BATCH_ID)
                        .gt(last.collectedAt(), last.id(), last.batchId()));
    }

    /** Returns the ids of those {@code jobs} that ingest-gc has deleted and that match this object's filters. */
    public List<String> among(Database db, List<String> jobs) {
        return Sql.of(selectDistinct(COLLECTED.JOB_ID)
                        .from(COLLECTED)
                        .where(Sql.among(COLLECTED.JOB_ID, jobs), Sql.filterOnly(chosen(COLLECTED))))
                .list(db.withProfile(LONG_INDEXED), String.class);
    }

    /**
     * Returns all history entries for the job ids in {@code jobs}, newest first. An entry with a future date must have
     * been written while the server's clock was wrong, so it is sorted last.
     */
    public static List<CollectedJob> of(Database db, List<String> jobs) {
        return Sql.of("select {entry} from ingest_gc.collected_job c where job_id = any({jobs})"
                        + " order by collected_at > now(), collected_at desc")
                .with("entry", ENTRY)
                .with("jobs", jobs)
                .list(db.withProfile(LONG_INDEXED), CollectedJob.class);
    }

    /**
     * Counts the deleted jobs that match the filters and have not been restored.
     *
     * @param jobs the ids of the jobs to consider, or an empty list to consider all jobs
     */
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
                .one(db.withProfile(REPORT), StillDeleted.class);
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
                        .list(db.withProfile(REPORT), Total.class));
    }

    /**
     * Checks that the {@code run} filter, if present, is the id of a known run. Without this check, a mistyped id would
     * look like a run that deleted nothing.
     *
     * @throws UsageException if there is no record of a run with that id
     */
    public void requireKnownRun(Database db) {
        run.ifPresent(id -> {
            Query known = selectOne()
                    .whereExists(selectOne().from(RUN).where(RUN.ID.eq(id)))
                    .orExists(selectOne().from(COLLECTED).where(COLLECTED.RUN_ID.eq(id)));
            if (Sql.of(known).run(db.withProfile(REPORT)) == 0) {
                throw new UsageException(
                        "no run in the history has the id " + id + "; `ingest-gc status` lists the latest runs");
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
