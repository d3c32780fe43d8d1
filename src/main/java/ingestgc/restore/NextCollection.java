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
 * Finds when the schedule could collect restored jobs again: after their grace, and after every hold that covers them.
 */
final class NextCollection {
    /**
     * A job comes back with the time and the status of {@code --set}, or else with the present time and its old status.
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
    private final Selection scheduled;
    private final Map<String, String> overrides;
    private Optional<Instant> earliest = Optional.empty();

    NextCollection(Database db, Selection scheduled, Map<String, String> overrides) {
        this.db = db;
        this.scheduled = scheduled;
        this.overrides = overrides;
    }

    /** Of all the jobs that were added. It is empty if none would ever be collected. */
    Optional<Instant> earliest() {
        return earliest;
    }

    void add(List<RestoreCandidate> restored) {
        List<Job> jobs = restored.stream()
                .map(job -> new Job(job.id(), job.batchId(), job.namespace(), job.organization()))
                .toList();
        List<StatusGrace> graces = scheduled.grace().byStatus().entrySet().stream()
                .map(grace -> new StatusGrace(grace.getKey(), grace.getValue()))
                .toList();
        Sql query = Sql.of(EARLIEST)
                .with("jobs", Sql.table(Job.class, jobs))
                .with("graces", Sql.table(StatusGrace.class, graces))
                .with("overrides", Sql.of("current_setting('ingest_gc.overrides')::jsonb"))
                .with("inScope", scheduled.scope().inEverySpelling().rowsOf(COLLECTED.as("wanted")));
        Optional<Instant> first = ColumnMapping.supply(overrides).then(query).first(db, Instant.class);
        earliest = Stream.concat(earliest.stream(), first.stream()).min(Comparator.naturalOrder());
    }
}
