package ingestgc.restore;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.host.HostTables.JOB;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.db.Sql;
import ingestgc.history.History;
import ingestgc.hold.Holds;
import ingestgc.hold.Holds.Target;
import ingestgc.hold.Holds.Terms;
import ingestgc.hold.Pause;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.host.JobColumns;
import ingestgc.outbox.ActiveClaims;
import ingestgc.outbox.CancelCause;
import ingestgc.restore.ColumnMapping.Layout;
import ingestgc.restore.CopyCheck.Mismatch;
import ingestgc.rule.Selection;
import ingestgc.time.Deadline;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Brings the chosen jobs back, each from its latest copy. It needs no lease, and is harmless to repeat. */
public final class Restore {
    public static final String HOLD_REASON = "restored";
    static final Terms HOLD = new Terms(HOLD_REASON, Optional.empty(), Optional.empty());

    static final int PAGE = 1_000;

    /** A dry run remembers this many external ids, to notice two copies that have the same one. */
    private static final int MAX_EXTERNAL_IDS = 300_000;

    /**
     * What to restore, and how.
     *
     * @param overrides the values of {@code --set}, by column name
     */
    public record Request(
            History chosen, List<String> typedIds, Map<String, String> overrides, boolean hold, boolean dryRun) {
        boolean namesJobs() {
            return !typedIds.isEmpty();
        }
    }

    public record NotRestored(
            String id, NotRestoredReason reason, @Nullable String detail) {}

    /**
     * The counts of jobs.
     *
     * @param lostValues for each column that is gone, how many jobs came back without their value of it
     * @param collectableAt when the schedule could collect the first of them again, if it ever could
     */
    public record Restored(
            boolean dryRun,
            long restored,
            long alreadyBack,
            Map<String, Long> lostValues,
            Optional<Instant> collectableAt,
            @JsonIgnore long failed) {}

    private final Database db;
    private final Request request;
    private final Deadline deadline;
    private final Insertion insertion;
    private final NextCollection nextCollection;
    private final Set<UUID> externalIds = new HashSet<>();
    /** The named jobs so far, since one may be given both with and without its prefix. */
    private final Set<String> seen = new HashSet<>();

    private final Map<String, Long> lostValues = new TreeMap<>();
    /** The jobs that were already back, since the last call of {@link #finishAlreadyPresent}. */
    private final Set<String> alreadyPresentIds = new LinkedHashSet<>();

    private Consumer<NotRestored> failures = job -> {};
    private long wouldRestore;
    private long alreadyBack;
    private long failed;

    /**
     * Refuses an unknown run, and a {@code --set} that cannot work. The selection is the schedule's, as it was typed.
     */
    public Restore(Database db, Request request, Selection scheduled, Deadline deadline) {
        this.nextCollection = new NextCollection(db, scheduled, request.overrides());
        this.db = db;
        this.request = request;
        this.deadline = deadline;
        this.insertion = new Insertion(db, request, deadline);
        request.chosen().requireKnownRun(db);
        CopyCheck.requireSettable(db, request.overrides());
    }

    /** Failures are handed over as they come, so memory does not grow with them. */
    public void run(Consumer<NotRestored> notRestored) {
        failures = notRestored;
        Optional<String> doubt;
        try {
            Chunks.each(
                    request.namesJobs()
                            ? request.typedIds().stream()
                            : request.chosen().jobIds(db),
                    PAGE,
                    page -> {
                        restore(request.namesJobs() ? resolve(page) : page);
                        finishAlreadyPresent();
                    });
        } finally {
            doubt = insertion.confirm();
        }
        if (doubt.isPresent()) {
            throw new GaveUpException(doubt.get());
        }
        if (!request.dryRun()) {
            ActiveClaims.awaitCancelled(db, CancelCause.RESTORED, deadline);
        }
    }

    /** It is true even if {@link #run} threw an exception. */
    public Restored result() {
        return new Restored(
                request.dryRun(),
                wouldRestore + insertion.inserted(),
                alreadyBack,
                lostValues,
                nextCollection.earliest(),
                failed + insertion.unconfirmed());
    }

    private void restore(List<String> page) {
        Map<Layout, List<RestoreCandidate>> byLayout = new LinkedHashMap<>();
        for (RestoreCandidate job : lookUp(page, request.namesJobs())) {
            if (job.obstacle() == null) {
                byLayout.computeIfAbsent(job.layout(), layout -> new ArrayList<>())
                        .add(job);
            } else {
                recordOutcome(job.id(), job.obstacle(), null);
            }
        }
        byLayout.forEach(this::restore);
    }

    private void restore(Layout layout, List<RestoreCandidate> jobs) {
        CopyCheck check = new CopyCheck(
                db,
                new ColumnMapping(
                        layout, JobColumns.read(db), request.overrides().keySet()),
                request.overrides());
        Map<String, Mismatch> mismatches = check.mismatches(jobs);
        List<RestoreCandidate> acceptable = new ArrayList<>();
        for (RestoreCandidate job : jobs) {
            String column = mismatches.getOrDefault(job.id(), Mismatch.NONE).rejectedColumn();
            if (column != null) {
                recordOutcome(job.id(), NotRestoredReason.REJECTED, CopyCheck.advice(column));
            } else if (request.dryRun() && !isFirstWithItsExternalId(job)) {
                recordOutcome(job.id(), NotRestoredReason.EXTERNAL_ID_TAKEN, null);
            } else {
                acceptable.add(job);
            }
        }
        wouldRestore += request.dryRun() ? acceptable.size() : 0;
        List<RestoreCandidate> restored = request.dryRun() ? acceptable : insert(layout, acceptable, check);
        if (!request.hold()) {
            nextCollection.add(restored);
        }
        for (RestoreCandidate job : restored) {
            mismatches
                    .getOrDefault(job.id(), Mismatch.NONE)
                    .lost()
                    .forEach(column -> lostValues.merge(column, 1L, Long::sum));
        }
    }

    private boolean isFirstWithItsExternalId(RestoreCandidate job) {
        return job.externalKey() == null
                || externalIds.size() >= MAX_EXTERNAL_IDS
                || externalIds.add(job.externalKey());
    }

    /**
     * Inserts the jobs, and returns those that it did. Each of the others is looked up again, to say what stood in its
     * way.
     */
    private List<RestoreCandidate> insert(Layout layout, List<RestoreCandidate> jobs, CopyCheck check) {
        Insertion.Result result = insertion.insert(layout, jobs);
        List<String> others = jobs.stream()
                .map(RestoreCandidate::id)
                .filter(id -> !result.inserted().contains(id))
                .toList();
        for (RestoreCandidate job :
                others.isEmpty() ? List.<RestoreCandidate>of() : lookUp(others, request.namesJobs())) {
            if (job.obstacle() == null) {
                recordOutcome(
                        job.id(),
                        NotRestoredReason.REJECTED,
                        check.explain(job, result.failures().getOrDefault(job.id(), "the server did not insert it")));
            } else {
                recordOutcome(job.id(), job.obstacle(), null);
            }
        }
        return jobs.stream().filter(job -> result.inserted().contains(job.id())).toList();
    }

    private List<RestoreCandidate> lookUp(List<String> jobs, boolean named) {
        return RestoreCandidate.lookUp(
                db, jobs, named, Optional.ofNullable(request.overrides().get(JOB.EXTERNAL_ID.getName())));
    }

    /**
     * The stored ids of the named jobs that the history has within the filters. Each of the others is back already, is
     * left out by a filter, or was never collected.
     */
    private List<String> resolve(List<String> typed) {
        Set<String> chosen = Set.copyOf(request.chosen().among(db, IdKind.JOB.spellings(typed)));
        List<String> rest = typed.stream()
                .filter(id -> Collections.disjoint(IdKind.JOB.spellings(id), chosen))
                .toList();
        if (!rest.isEmpty()) {
            Set<String> known = new HashSet<>(IdKind.JOB.existing(db, rest));
            Set<String> backInScope =
                    Set.copyOf(Sql.of("select j.id from public.ingest_job j, {owners} where {jobs} and {scope}")
                            .with("owners", HostTables.bareOwnersOf("j.\"namespaceId\""))
                            .with("jobs", HostTables.jobsAmong(known))
                            .with("scope", request.chosen().scope().owners())
                            .list(db, String.class));
            History.of(db, IdKind.JOB.spellings(rest)).forEach(job -> known.add(job.id()));
            rest.stream()
                    .map(id -> IdKind.JOB.spellings(id).stream()
                            .filter(known::contains)
                            .findFirst()
                            .orElse(id))
                    .filter(seen::add)
                    .forEach(id -> {
                        NotRestoredReason ifNotBack =
                                known.contains(id) ? NotRestoredReason.FILTERED_OUT : NotRestoredReason.NO_COPY;
                        recordOutcome(id, backInScope.contains(id) ? NotRestoredReason.ALREADY_BACK : ifNotBack, null);
                    });
        }
        return chosen.stream().sorted().filter(seen::add).toList();
    }

    /**
     * The transaction that restores a job also holds it and cancels its unsent webhooks. This does the same for the
     * jobs that needed no transaction.
     */
    private void finishAlreadyPresent() {
        List<String> jobs = List.copyOf(alreadyPresentIds);
        alreadyPresentIds.clear();
        if (request.dryRun() || jobs.isEmpty()) {
            return;
        }
        if (request.hold()) {
            List<Target> targets =
                    jobs.stream().map(id -> new Target(IdKind.JOB.label(), id)).toList();
            new Holds(db).place(targets, HOLD);
            restoreCollectedAgain(jobs);
        }
        Pause.TAKE_SHARED_LOCK.then(RestoreTransaction.withdrawWebhooks(jobs)).run(db.under(LONG_INDEXED));
    }

    /** A sweep may have taken a job after it was found to be back, and before its hold was in place. */
    private void restoreCollectedAgain(List<String> jobs) {
        Set<String> existing = IdKind.JOB.existing(db, jobs);
        List<String> gone = jobs.stream().filter(id -> !existing.contains(id)).toList();
        if (!gone.isEmpty()) {
            alreadyBack -= gone.size();
            restore(gone);
        }
    }

    private void recordOutcome(String job, NotRestoredReason reason, @Nullable String detail) {
        if (reason == NotRestoredReason.ALREADY_BACK) {
            alreadyBack++;
            alreadyPresentIds.add(job);
        } else {
            failed++;
            failures.accept(new NotRestored(job, reason, detail));
        }
    }
}
