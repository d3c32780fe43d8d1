package ingestgc.archive;

import static ingestgc.host.HostTables.JOB;
import static java.util.stream.Collectors.toSet;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.archive.ColumnMapping.Layout;
import ingestgc.archive.CopyCheck.Fit;
import ingestgc.archive.History.CollectedJob;
import ingestgc.archive.Restorable.Wanted;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.hold.Holds;
import ingestgc.hold.Holds.Target;
import ingestgc.hold.Holds.Terms;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.host.JobColumns;
import ingestgc.sweep.BatchRunner;
import ingestgc.time.Deadline;
import ingestgc.webhook.Outbox;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Brings the chosen jobs back, each from its latest copy. It needs no lease, and is harmless to repeat. */
public final class Restore {
    public static final String HOLD_REASON = "restored";
    static final Terms HOLD = new Terms(HOLD_REASON, Optional.empty(), Optional.empty());

    private static final int PAGE = 1_000;

    /** A dry run remembers so many external ids, to see two copies that want the same one. */
    private static final int MOST_EXTERNAL_IDS = 300_000;

    /** The values of {@code --set} are by column name. */
    public record Request(
            History chosen, List<String> typedIds, Map<String, String> overrides, boolean hold, boolean dryRun) {}

    public record NotRestored(
            String id, NotRestoredReason reason, @Nullable String detail) {}

    /** The counts. {@code lostValues} says, for each column that is gone, how many jobs came back without their value of it */
    public record Restored(
            boolean dryRun,
            long restored,
            long alreadyBack,
            Map<String, Long> lostValues,
            @JsonIgnore long failed,
            @JsonIgnore Optional<Throwable> error) {}

    private final Database db;
    private final Request request;
    private final Deadline deadline;
    private final UUID run = UUID.randomUUID();
    private final Set<UUID> externalIds = new HashSet<>();
    private final Map<String, Long> lostValues = new TreeMap<>();
    private Consumer<NotRestored> failures = job -> {};
    private final Set<Target> toHold = new LinkedHashSet<>();
    private long restored;
    private long alreadyBack;
    private long failed;

    /** Refuses an unknown run, and a {@code --set} that cannot work. */
    public Restore(Database db, Request request, Deadline deadline) {
        this.db = db;
        this.request = request;
        this.deadline = deadline;
        request.chosen().requireKnownRun(db);
        CopyCheck.requireSettable(db, request.overrides());
    }

    /** Failures are handed over as they come, so memory does not grow with them. The counts are true after an error too. */
    public Restored run(Consumer<NotRestored> notRestored) {
        failures = notRestored;
        Optional<Throwable> error = Optional.empty();
        try {
            Set<String> found = new HashSet<>();
            Chunks.each(request.chosen().distinctJobs(db), PAGE, page -> {
                page.stream().filter(job -> !request.typedIds().isEmpty()).forEach(job -> found.add(job.id()));
                restore(page);
                holdThoseAlreadyBack();
            });
            reportUnfound(found);
            holdThoseAlreadyBack();

        } catch (RuntimeException e) {
            error = Optional.of(e);
        }
        if (!request.dryRun() && restored > 0) {
            Outbox.awaitPrefetchedClaims(db);
        }
        return new Restored(request.dryRun(), restored, alreadyBack, lostValues, failed, error);
    }

    private void holdThoseAlreadyBack() {
        if (request.hold() && !request.dryRun() && !toHold.isEmpty()) {
            new Holds(db).place(List.copyOf(toHold), HOLD);
        }
        toHold.clear();
    }

    /**
     * Reports the named jobs that the history did not yield. Each is back already, is left out by a filter, or was
     * never collected.
     */
    private void reportUnfound(Set<String> found) {
        List<String> rest = request.typedIds().stream()
                .filter(id -> Collections.disjoint(IdKind.JOB.spellings(id), found))
                .toList();
        if (rest.isEmpty()) {
            return;
        }
        Set<String> present = IdKind.JOB.existing(db, rest);
        Set<String> inScope =
                Set.copyOf(Sql.of("select j.id from public.ingest_job j, {owners} where {jobs} and {scope}")
                        .with("owners", HostTables.ownersOf("j.\"namespaceId\""))
                        .with("jobs", HostTables.jobsAmong(present))
                        .with("scope", request.chosen().scope().owners())
                        .list(db, String.class));
        Set<String> collected = History.of(IdKind.JOB.spellings(rest))
                .entries(db)
                .map(CollectedJob::id)
                .collect(toSet());
        Set<String> counted = new HashSet<>();
        for (String typed : rest) {
            List<String> spellings = IdKind.JOB.spellings(typed);
            String id = spellings.stream()
                    .filter(one -> present.contains(one) || collected.contains(one))
                    .findFirst()
                    .orElse(typed);
            if (counted.add(id)) {
                recordOutcome(
                        id,
                        inScope.contains(id)
                                ? NotRestoredReason.ALREADY_BACK
                                : present.contains(id) || collected.contains(id)
                                        ? NotRestoredReason.FILTERED_OUT
                                        : NotRestoredReason.NO_COPY,
                        null);
            }
        }
    }

    private void restore(List<CollectedJob> page) {
        Map<Layout, List<Restorable>> ready = new LinkedHashMap<>();
        for (Restorable job : lookUp(page.stream().map(Wanted::of).toList())) {
            if (job.obstacle() == null) {
                ready.computeIfAbsent(job.layout(), layout -> new ArrayList<>()).add(job);
            } else {
                recordOutcome(job.id(), job.obstacle(), null);
            }
        }
        ready.forEach(this::restore);
    }

    private void restore(Layout layout, List<Restorable> jobs) {
        CopyCheck check = new CopyCheck(db, new ColumnMapping(layout, JobColumns.read(db), request.overrides()));
        Map<String, Fit> fits = check.foresee(jobs);
        List<Restorable> fitting = new ArrayList<>();
        for (Restorable job : jobs) {
            String unfit =
                    Optional.ofNullable(fits.get(job.id())).map(Fit::unfit).orElse("");
            if (!unfit.isEmpty()) {
                recordOutcome(job.id(), NotRestoredReason.REJECTED, CopyCheck.advice(unfit));
            } else if (request.dryRun() && !claimsExternalId(job)) {
                recordOutcome(job.id(), NotRestoredReason.EXTERNAL_ID_TAKEN, null);
            } else {
                fitting.add(job);
            }
        }
        restored += request.dryRun() ? fitting.size() : 0;
        (request.dryRun() ? fitting : insert(layout, fitting, check))
                .stream()
                        .flatMap(job -> Stream.ofNullable(fits.get(job.id())))
                        .flatMap(fit -> fit.lost().stream())
                        .forEach(column -> lostValues.merge(column, 1L, Long::sum));
    }

    private boolean claimsExternalId(Restorable job) {
        return job.externalKey() == null
                || externalIds.size() >= MOST_EXTERNAL_IDS
                || externalIds.add(job.externalKey());
    }

    /** Returns the jobs that are back. Any of them that another restore brought back meanwhile counts as already back. */
    private List<Restorable> insert(Layout layout, List<Restorable> jobs, CopyCheck check) {
        long before = restored;
        Map<String, String> details = new Inserter(jobs, check, count -> restored += count)
                .run(
                        new BatchRunner(
                                db, run, new RestoreTransaction(layout, request.overrides(), request.hold(), jobs)),
                        deadline);
        if (restored - before == jobs.size()) {
            return jobs;
        }
        List<Restorable> back = new ArrayList<>();
        for (Restorable job : lookUp(jobs.stream().map(Restorable::wanted).toList())) {
            if (job.obstacle() == NotRestoredReason.ALREADY_BACK) {
                back.add(job);
            } else {
                recordOutcome(
                        job.id(),
                        Objects.requireNonNullElse(job.obstacle(), NotRestoredReason.REJECTED),
                        job.obstacle() == null ? details.get(job.id()) : null);
            }
        }
        back.forEach(job -> toHold.add(new Target(IdKind.JOB.label(), job.id())));
        alreadyBack += Math.max(0, back.size() - (restored - before));
        return back;
    }

    private List<Restorable> lookUp(List<Wanted> jobs) {
        return Restorable.lookUp(
                db, jobs, Optional.ofNullable(request.overrides().get(JOB.EXTERNAL_ID.getName())));
    }

    private void recordOutcome(String job, NotRestoredReason obstacle, @Nullable String detail) {
        if (obstacle == NotRestoredReason.ALREADY_BACK) {
            alreadyBack++;
            toHold.add(new Target(IdKind.JOB.label(), job));
        } else {
            failed++;
            failures.accept(new NotRestored(job, obstacle, detail));
        }
    }
}
