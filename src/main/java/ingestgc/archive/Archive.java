package ingestgc.archive;

import static ingestgc.db.Tables.COLLECTED;
import static org.jooq.impl.DSL.noCondition;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.rule.Scope;
import ingestgc.rule.UnknownId;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jspecify.annotations.Nullable;

/** A choice of the jobs that were collected. What is empty does not narrow it. */
public record Archive(
        List<String> jobs, Optional<UUID> run, Optional<Instant> since, Optional<Instant> until, Scope scope) {
    /** A page ends with the batch in which it reaches this many jobs. */
    private static final int PAGE = 5_000;

    /** One deletion of one job. What is no longer known, or never was, is null. */
    public record Removal(
            String id,
            String namespace,
            @Nullable String organization,
            @Nullable String status,
            @Nullable String externalId,
            UUID runId,
            Instant collectedAt,
            @Nullable Instant restorableUntil,
            @JsonIgnore UUID batchId) {}

    /** The oldest first. They are read a page at a time, with no transaction open in between. */
    public Stream<Removal> entries(Database db) {
        return Chunks.paged(
                1,
                last -> Sql.of("""
                select job.id, namespace_id as namespace, organization_id as organization, job.status, job.external_id,
                       run_id, at as collected_at, batch_id,
                       (select restorable_until from ingest_gc.copy
                        where job_id = job.id and batch_id = c.batch_id and restorable_until > now()) as restorable_until
                from (select *, sum(jobs) over (order by at, batch_id, namespace_id) - jobs as before
                      from (select * from ingest_gc.collected c where {chosen} and {after}
                            order by at, batch_id, namespace_id limit {page}) c) c,
                     unnest(case when before < {page} then job_ids end, case when before < {page} then statuses end,
                            case when before < {page} then external_ids end) with ordinality job (id, status, external_id, place)
                where {every} or job.id in (select unnest({jobs}))
                order by at, batch_id, namespace_id, place
                """)
                        .with("chosen", rows())
                        .with("after", last.map(Archive::after).orElse(Sql.of("true")))
                        .with("page", PAGE)
                        .with("every", jobs.isEmpty())
                        .with("jobs", jobs)
                        .list(db.under(Limits.REPORT), Removal.class));
    }

    /** A mistyped id must not read as a run that deleted nothing. */
    public void requireKnownRun(Database db) {
        Sql known = Sql.of(
                "select 1 where exists (select from ingest_gc.run where id = {run}) or exists (select from ingest_gc.collected where run_id = {run})");
        run.filter(id -> known.with("run", id).run(db.under(Limits.REPORT)) == 0)
                .ifPresent(id -> {
                    throw new UnknownId(
                            "no run in the history has the id " + id + "; `ingest-gc status` lists the latest");
                });
    }

    /** Over {@code ingest_gc.collected}. An index on the jobs' ids would slow every deletion for a rare question. */
    Condition rows() {
        return scope.rowsOf(COLLECTED)
                .and(run.map(COLLECTED.runId::eq).orElse(noCondition()))
                .and(since.map(COLLECTED.at::ge).orElse(noCondition()))
                .and(until.map(COLLECTED.at::lt).orElse(noCondition()))
                .and(
                        jobs.isEmpty()
                                ? noCondition()
                                : Sql.of("c.job_ids && {jobs}")
                                        .with("jobs", jobs)
                                        .asCondition());
    }

    private static Sql after(Removal last) {
        return Sql.of("at >= {at} and (at, batch_id, namespace_id) > ({at}, {batch}, {namespace})")
                .with("at", last.collectedAt())
                .with("batch", last.batchId())
                .with("namespace", last.namespace());
    }
}
