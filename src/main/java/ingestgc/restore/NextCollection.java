package ingestgc.restore;

import static ingestgc.db.Tables.COLLECTED;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.rule.Selection;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * Calculates the earliest time at which a scheduled run could delete any of the restored jobs again. A job can be
 * deleted again once it has gone without an update for the grace period, and every hold that protects it from deletion
 * has expired.
 */
final class NextCollection {
    /**
     * The query that predicts when ingest-gc could first delete one of the given jobs after restoring them. The result
     * is null if settings or holds protect all the jobs indefinitely.
     *
     * <p>The query also works in a dry run, because it does not read the restored rows. It assumes that each job keeps
     * its old status and has just been updated. A status or {@code updatedAt} given with {@code restore --set} takes
     * precedence.
     */
    private static final String EARLIEST = """
            select nullif(min(greatest(updated + grace, (
                select max(least(coalesce(until, 'infinity'), case when min_age > '0' then updated + min_age end))
                from (values ('job', wanted.id), ('namespace', wanted.namespace_id),
                             ('organization', wanted.organization_id)) target (kind, id),
                     lateral (select * from ingest_gc.hold h
                              where (h.kind, h.id) = (target.kind, target.id) offset 0) h))),
                'infinity')
            from {jobs} wanted,
                 lateral (select status from ingest_gc.collected_job
                          where job_id = wanted.id and batch_id = wanted.batch offset 0) c,
                 {graces} graces,
                 coalesce(({overrides} ->> 'updatedAt')::timestamp at time zone 'UTC', now()) updated
            where graces.status = coalesce({overrides} ->> 'status', c.status, graces.status) and {inScope}
            """;

    private record Job(String id, UUID batch, String namespaceId, String organizationId) {}

    private record StatusGrace(String status, Duration grace) {}

    private final Database db;
    private final Selection storedSelection;
    private final Map<String, String> overrides;
    private Optional<Instant> earliest = Optional.empty();

    NextCollection(Database db, Selection storedSelection, Map<String, String> overrides) {
        this.db = db;
        this.storedSelection = storedSelection;
        this.overrides = overrides;
    }

    /**
     * Returns the earliest time at which ingest-gc could delete one of the restored jobs. Only the jobs passed to
     * {@link #add} are considered. The result is empty if the current settings and holds protect all those jobs
     * indefinitely.
     */
    Optional<Instant> earliest() {
        return earliest;
    }

    void add(List<RestoreCandidate> restored) {
        List<Job> jobs = restored.stream()
                .map(job -> new Job(job.id(), job.batchId(), job.namespace(), job.organization()))
                .toList();
        List<StatusGrace> graces = storedSelection.grace().byStatus().entrySet().stream()
                .map(grace -> new StatusGrace(grace.getKey(), grace.getValue()))
                .toList();
        Sql query = Sql.of(EARLIEST)
                .with("jobs", Sql.table(Job.class, jobs))
                .with("graces", Sql.table(StatusGrace.class, graces))
                .with("overrides", Sql.of("current_setting('ingest_gc.overrides')::jsonb"))
                .with("inScope", storedSelection.scope().inEverySpelling().rowsOf(COLLECTED.as("wanted")));
        Optional<Instant> first =
                ColumnMapping.bindOverrides(overrides).then(query).first(db, Instant.class);
        earliest = Stream.concat(earliest.stream(), first.stream()).min(Comparator.naturalOrder());
    }
}
