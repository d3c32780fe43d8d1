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

/**
 * Restores deleted jobs by inserting each job into {@code ingest_job} from its latest undo copy. A restore can run
 * during a sweep, because it does not need the lease (the lock that allows only one sweep at a time). It is safe to
 * repeat a restore.
 */
public final class Restore {
    public static final String HOLD_REASON = "restored";
    static final Terms HOLD = new Terms(HOLD_REASON, Optional.empty(), Optional.empty());

    static final int PAGE = 1_000;

    /**
     * The maximum number of external ids that a dry run keeps in memory. The dry run uses them to detect two jobs in
     * one namespace that have the same external id, of which only one could be restored. Once this limit is reached,
     * the dry run no longer detects such duplicates.
     */
    private static final int MAX_EXTERNAL_IDS = 300_000;

    /**
     * The jobs to restore, and the options for restoring them.
     *
     * @param chosen the filters that select jobs from the history of deleted jobs
     * @param typedIds the job ids as the operator gave them, or an empty list to restore all jobs that match the
     *     filters
     * @param overrides the values given with {@code --set}, by column name
     * @param hold whether to place a hold on each job, so that it is not deleted again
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
     * The summary of a restore, with the number of jobs that were restored, already existed or failed.
     *
     * @param lostValues for each column that no longer exists, the number of jobs that were restored without their
     *     saved value for that column
     * @param collectableAt the earliest time at which a scheduled run could delete a restored job again, or empty if no
     *     restored job would ever be deleted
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
    /**
     * The job ids from the command line that have been processed so far. This set prevents a job from being processed
     * twice if its id was given both with and without the prefix {@code job_}.
     */
    private final Set<String> seen = new HashSet<>();

    private final Map<String, Long> lostValues = new TreeMap<>();
    /**
     * The ids of the requested jobs that need no restoring, because they already exist in {@code ingest_job}. The ids
     * are kept here until {@link #finishAlreadyPresent} processes them.
     */
    private final Set<String> alreadyPresentIds = new LinkedHashSet<>();

    private Consumer<NotRestored> failures = job -> {};
    private long wouldRestore;
    private long alreadyBack;
    private long failed;

    /**
     * Prepares to restore the deleted jobs that {@code request} selects. Throws an exception if the request has an
     * unknown run id or an invalid {@code --set} option.
     *
     * @param storedSelection the stored settings that determine which jobs ingest-gc deletes. They are used to predict
     *     when the restored jobs could be deleted again. An id in these settings may or may not have its API prefix,
     *     such as {@code ns_}.
     */
    public Restore(Database db, Request request, Selection storedSelection, Deadline deadline) {
        this.nextCollection = new NextCollection(db, storedSelection, request.overrides());
        this.db = db;
        this.request = request;
        this.deadline = deadline;
        this.insertion = new Insertion(db, request, deadline);
        request.chosen().requireKnownRun(db);
        CopyCheck.requireSettable(db, request.overrides());
    }

    /**
     * Restores the requested jobs, or only counts them in a dry run. Each job that cannot be restored is passed to
     * {@code notRestored} immediately, so memory use does not grow with the number of failures.
     */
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

    /**
     * Returns a summary of the work done so far. The summary is accurate even if {@link #run} has thrown an exception.
     */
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
     * Inserts {@code jobs} and returns those that were inserted. Each job that was not inserted is looked up again to
     * find the reason, which is then recorded.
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
     * Returns the database ids of the deleted jobs that the operator asked to restore. Only jobs that match the
     * request's filters are returned. Each remaining id is counted in the command's result for one of these reasons:
     *
     * <ul>
     *   <li>The job already exists.
     *   <li>A filter excludes the job.
     *   <li>ingest-gc has no saved copy of the job.
     * </ul>
     *
     * @param typed the job ids as the operator typed them, with or without the prefix {@code job_}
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
     * Completes the restore for the requested jobs that did not need to be inserted because they already existed. This
     * method cancels their unsent deletion webhooks and, if {@code --hold} was given, protects the jobs from being
     * deleted again. For all other jobs, the transaction that inserts the job does this work.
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
        Pause.TAKE_SHARED_LOCK.then(RestoreTransaction.withdrawWebhooks(jobs)).run(db.withProfile(LONG_INDEXED));
    }

    /**
     * Restores the jobs that were deleted while {@code restore --hold} was running. The command does not insert a job
     * that already exists, but only protects the job from deletion. Another ingest-gc process can delete the job just
     * before the protection takes effect.
     *
     * @param jobs the ids of the jobs that already existed. Jobs that still exist are left alone.
     */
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
