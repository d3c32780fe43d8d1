package ingestgc.inspect;

import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.history.History;
import ingestgc.host.HostTables;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.Rules;
import ingestgc.sweep.Rejections;
import ingestgc.sweep.Rejections.Rejection;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The result of the {@code explain} command for one job. For an existing job, the verdict says whether a run would
 * delete or keep it. For a job that ingest-gc has already deleted, the verdict says when and by which run.
 */
public sealed interface Verdict {
    @JsonProperty
    String verdict();

    /** Returns the reason codes of the rules that keep the job from being collected. */
    @JsonProperty
    default List<String> reasons() {
        return List.of();
    }

    /**
     * Says whether a run would delete or keep an existing job, and why.
     *
     * @param graceEndsAt the end of the grace period, the time for which a finished job is kept after its last update.
     *     Empty if the job has not finished.
     */
    record Present(
            String verdict,
            List<String> reasons,
            String id,
            String status,
            String namespaceId,
            String organizationId,
            Optional<Instant> graceEndsAt,
            Optional<Rejection> rejected)
            implements Verdict {}

    /**
     * Describes a job that ingest-gc has already deleted, for the {@code explain} command. It says when the job was
     * deleted, by which run, and until when the job can be restored.
     *
     * @param namespaceGone whether the job's namespace or organization has been deleted or is being deleted, in which
     *     case the job cannot be restored
     */
    record Collected(
            String verdict,
            String id,
            String namespaceId,
            @Nullable String organizationId,
            @Nullable String status,
            @Nullable Instant updatedAt,
            Instant collectedAt,
            UUID runId,
            @Nullable Instant restorableUntil,
            boolean held,
            boolean namespaceGone)
            implements Verdict {}

    record Unknown(String verdict) implements Verdict {}

    /**
     * Looks up a job, and returns whether a run would delete it, would keep it, or has already deleted it.
     *
     * <p>Existing jobs are searched first, and then the history of deleted jobs. If neither search finds the job, the
     * result is {@link Unknown}. The second search throws an exception if the database role cannot read the history.
     *
     * @param ids the possible ids of the job, in the order in which to try them
     */
    static Verdict on(List<String> ids, Database db, Rules rules, MissingDocuments missing, Deadline deadline) {
        return ids.stream()
                .flatMap(id -> present(db, id, rules, missing, deadline).stream())
                .findFirst()
                .or(() -> ids.stream()
                        .flatMap(id -> collected(rules.schema().tablesOrEmpty(db), id).stream())
                        .findFirst())
                .orElse(new Unknown("unknown"));
    }

    private static Optional<Verdict> present(
            Database db, String id, Rules rules, MissingDocuments missing, Deadline deadline) {
        record Row(String status, String namespace, String organization, List<String> reasons, Instant updated) {}
        Sql lookUp = Sql.of("""
                select j.status::text, n.id as namespace, o.id as organization, {reasons} as reasons,
                       j."updatedAt" at time zone 'UTC' as updated
                from public.ingest_job j, {owners} where {job}
                """)
                .with("reasons", rules.reasons())
                .with("owners", HostTables.ownersOfJob())
                .with("job", HostTables.jobsAmong(List.of(id)));
        return lookUp.first(db, Row.class).map(job -> {
            List<String> reasons = job.reasons().stream().distinct().toList();
            if (reasons.isEmpty()
                    && !missing.findShortfalls(Map.of(job.namespace(), 1L), deadline)
                            .isEmpty()) {
                reasons = List.of(MissingDocuments.REASON);
            }
            Optional<Duration> grace =
                    Optional.ofNullable(rules.selection().grace().byStatus().get(job.status()));
            Optional<Rejection> rejection = Rejections.of(rules.schema().tableOrEmptyIfUnreadable(db, "rejected"), id);
            String verdict = reasons.isEmpty() ? "collectable" : "kept";
            return new Present(
                    verdict,
                    reasons,
                    id,
                    job.status(),
                    job.namespace(),
                    job.organization(),
                    grace.map(job.updated()::plus),
                    rejection);
        });
    }

    /**
     * Returns a verdict that describes when ingest-gc deleted the job, or empty if the history of collected jobs has no
     * record of it. If the job was restored and deleted again, the latest deletion is described.
     */
    private static Optional<Verdict> collected(Database db, String id) {
        return History.of(db, List.of(id)).stream()
                .findFirst()
                .map(job -> new Collected(
                        "collected",
                        id,
                        job.namespace(),
                        job.organization(),
                        job.status(),
                        job.updatedAt(),
                        job.collectedAt(),
                        job.runId(),
                        job.restorableUntil(),
                        job.held(),
                        !isActive(db, job.namespace())));
    }

    private static boolean isActive(Database db, String namespace) {
        return Sql.of("select 1 from (select {namespace}::text as id) asked, {owners} where {active}")
                        .with("namespace", namespace)
                        .with("owners", HostTables.ownersOf("asked.id"))
                        .with("active", Rules.ownersAreActive())
                        .run(db)
                > 0;
    }
}
