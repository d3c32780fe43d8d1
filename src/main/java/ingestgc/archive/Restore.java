package ingestgc.archive;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toMap;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.archive.Copies.Layout;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Fault;
import ingestgc.db.GaveUp;
import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import ingestgc.host.Attempts;
import ingestgc.host.Batcher;
import ingestgc.host.Candidate;
import ingestgc.host.HostTables;
import ingestgc.host.Ids;
import ingestgc.host.Turns;
import ingestgc.host.Turns.Turn;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/** Brings the chosen jobs back, each from its latest copy. It needs no lease, and is harmless to repeat. */
public final class Restore {
    private static final int PAGE = 1_000;

    /** How often, a second apart, it comes back to the jobs whose rows the host held. */
    private static final int ROUNDS = 5;

    /** A dry run remembers so many external ids, to see two copies that want the same one. */
    private static final int REMEMBERED = 300_000;

    /** What stands in a job's way. The first two are no failure. */
    public enum Obstacle implements Labelled {
        ALREADY_BACK,
        /** Its latest copy belongs to another deletion, which decides. */
        OTHER_DELETION,
        NAMESPACE_GONE,
        NO_COPY,
        EXTERNAL_ID_TAKEN,
        REJECTED
    }

    public record NotRestored(
            String id, Obstacle reason, @Nullable String detail) {}

    public record Restored(
            boolean dryRun,
            long restored,
            long alreadyBack,
            @JsonIgnore long failed,
            @JsonIgnore Optional<Throwable> error) {}

    private record Wanted(String id, String namespace, String externalId, String batch) {}

    private record State(
            String id,
            String namespace,
            String externalId,
            String organization,
            UUID batchId,
            List<String> columns,
            boolean sameTable,
            @Nullable Obstacle obstacle) {}

    private final Database db;
    private final Archive chosen;
    private final boolean dryRun;
    private final Deadline deadline;
    private final Consumer<NotRestored> failures;
    private final UUID run = UUID.randomUUID();
    private final Set<UUID> externalIds = new HashSet<>();
    private long restored;
    private long alreadyBack;
    private long failed;

    /** The failures are handed over as they come, so that memory does not grow with them. */
    public Restore(Database db, Archive chosen, boolean dryRun, Deadline deadline, Consumer<NotRestored> failures) {
        this.db = db;
        this.chosen = chosen;
        this.dryRun = dryRun;
        this.deadline = deadline;
        this.failures = failures;
    }

    /** The counts are true even where an error ended it. The jobs that were named are told apart from their spellings. */
    public Restored run(List<String> named) {
        try {
            Set<String> found = new HashSet<>();
            Chunks.each(chosen.entries(db), PAGE, page -> {
                page.stream().filter(job -> !named.isEmpty()).forEach(job -> found.add(job.id()));
                restore(page.stream()
                        .map(job -> new Wanted(
                                job.id(),
                                job.namespace(),
                                Objects.requireNonNullElse(job.externalId(), ""),
                                job.batchId().toString()))
                        .toList());
            });
            List<String> rest = named.stream()
                    .distinct()
                    .filter(id -> Collections.disjoint(Ids.JOB.spellings(id), found))
                    .toList();
            for (String id : rest) {
                List<State> spellings = states(Ids.JOB.spellings(id).stream()
                        .map(one -> new Wanted(one, "", "", ""))
                        .toList());
                spellings.stream().min(Comparator.comparing(State::obstacle)).ifPresent(state -> count(state, null));
            }
            return new Restored(dryRun, restored, alreadyBack, failed, Optional.empty());
        } catch (RuntimeException e) {
            return new Restored(dryRun, restored, alreadyBack, failed, Optional.of(e));
        }
    }

    private void restore(List<Wanted> page) {
        List<State> ready = new ArrayList<>();
        for (State job : states(page)) {
            if (job.obstacle() != null) {
                count(job, null);
            } else if (!dryRun) {
                ready.add(job);
            } else if (job.externalId().isEmpty()
                    || externalIds.size() >= REMEMBERED
                    || externalIds.add(
                            UUID.nameUUIDFromBytes((job.namespace() + "\0" + job.externalId()).getBytes(UTF_8)))) {
                restored++;
            } else {
                fail(new NotRestored(job.id(), Obstacle.EXTERNAL_ID_TAKEN, null));
            }
        }
        Map<String, String> details = new HashMap<>();
        long before = restored;
        ready.stream()
                .collect(groupingBy(
                        job -> new Layout(job.columns(), job.sameTable()), LinkedHashMap::new, Collectors.toList()))
                .forEach((layout, jobs) -> insert(layout, jobs, details));
        if (restored - before < ready.size()) {
            states(ready.stream()
                            .map(job -> new Wanted(
                                    job.id(),
                                    job.namespace(),
                                    job.externalId(),
                                    job.batchId().toString()))
                            .toList())
                    .stream()
                    .filter(job -> job.obstacle() != Obstacle.ALREADY_BACK)
                    .forEach(job -> count(job, details.get(job.id())));
        }
    }

    private void insert(Layout layout, List<State> states, Map<String, String> details) {
        Attempts attempts = new Attempts(
                db,
                run,
                new Restorer(
                        run, layout, states.stream().collect(toMap(State::id, State::batchId, (one, same) -> one))));
        List<Candidate> jobs = states.stream()
                .map(job -> new Candidate(job.id(), job.namespace(), job.organization(), ""))
                .distinct()
                .toList();
        if (restored == 0) {
            attempts.rehearse();
        }
        for (int round = 0; round < ROUNDS && !jobs.isEmpty(); round++) {
            if (!deadline.sleep(Duration.ofSeconds(Math.min(1, round)))) {
                throw new GaveUp("stopped before all were restored; the same command goes on from there");
            }
            Batcher batcher = new Batcher(attempts::attempt, PAGE, Set.of(), Integer.MAX_VALUE);
            List<Candidate> again = new ArrayList<>();
            Turns turns = new Turns(jobs);
            for (Optional<Turn> turn = turns.next(PAGE); turn.isPresent(); turn = turns.next(batcher.nextSize())) {
                Batcher.Result result = batcher.run(turn.get().jobs());
                turns.end(turn.get(), true);
                restored += result.committed.stream()
                        .mapToInt(batch -> batch.moved().total())
                        .sum();
                result.busy.forEach(job -> details.put(job.id(), "Agentset kept its namespace or organization locked"));
                again.addAll(result.busy);
                for (Batcher.Failed failure : result.failed) {
                    failure.jobs()
                            .forEach(
                                    job -> details.put(job.id(), failure.error().withoutValues()));
                    again.addAll(failure.error().fault() == Fault.TIMEOUT ? failure.jobs() : List.of());
                }
                result.error.ifPresent(error -> {
                    throw error instanceof RuntimeException known ? known : new IllegalStateException(error);
                });
            }
            jobs = again;
        }
    }

    private void count(State job, @Nullable String detail) {
        Obstacle obstacle = Objects.requireNonNullElse(job.obstacle(), Obstacle.REJECTED);
        if (obstacle == Obstacle.ALREADY_BACK) {
            alreadyBack++;
        } else if (obstacle != Obstacle.OTHER_DELETION) {
            fail(new NotRestored(job.id(), obstacle, obstacle == Obstacle.REJECTED ? detail : null));
        }
    }

    private void fail(NotRestored job) {
        failed++;
        failures.accept(job);
    }

    /** Asking for the external ids in order makes theirs the best index, whatever the statistics. */
    private List<State> states(List<Wanted> jobs) {
        return Sql.of("""
                select wanted.id, namespace, external_id, organization, latest.batch_id, columns,
                       relation = 'public.ingest_job'::regclass as same_table,
                       case when exists (select from public.ingest_job j where {job} offset 0) then 'already-back'
                            when latest.batch_id::text <> batch and (chosen or batch = '') then 'other-deletion'
                            when namespace <> '' and organization is null then 'namespace-gone'
                            when latest.batch_id is null then 'no-copy'
                            when (select external_id <> '' from public.ingest_job
                                  where "namespaceId" = namespace and "externalId" between external_id and external_id
                                  order by "externalId" limit 1)
                            then 'external-id-taken' end as obstacle
                from unnest({ids}, {namespaces}, {externalIds}, {batches}) wanted (id, namespace, external_id, batch)
                left join lateral (
                    select c.batch_id, columns, relation, {chosen} as chosen
                    from ingest_gc.copy, lateral (select * from ingest_gc.collected
                                                  where (batch_id, namespace_id) = (copy.batch_id, copy.namespace_id) offset 0) c
                    where job_id = wanted.id and restorable_until > now() order by at desc limit 1) latest on true
                left join lateral (select o.id as organization from {owners} where {active}) owners on true
                """)
                .with("job", HostTables.jobsAmong(Sql.of("array[wanted.id]")))
                .with("ids", jobs, SQLDataType.CLOB, Wanted::id)
                .with("namespaces", jobs, SQLDataType.CLOB, Wanted::namespace)
                .with("externalIds", jobs, SQLDataType.CLOB, Wanted::externalId)
                .with("batches", jobs, SQLDataType.CLOB, Wanted::batch)
                .with("chosen", chosen.rows())
                .with("owners", HostTables.ownersOf("wanted.namespace"))
                .with("active", Restorer.ownersAreActive())
                .list(db, State.class);
    }
}
