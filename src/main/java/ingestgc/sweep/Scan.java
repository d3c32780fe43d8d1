package ingestgc.sweep;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.HostTables;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Goes once round the jobs in primary-key order, a window at a time, and yields the garbage in pages. */
final class Scan {
    /** Neighbouring ids belong to different organizations, so only a large page keeps each one's jobs together. */
    private static final int PAGE = 50_000;

    /** The workers wait for no more than this many. A page is larger only if it was read while they were busy. */
    private static final int SHORT_PAGE = 10_000;

    /** A page also ends after this long, so that a sparse table is collected, and its cursor moved, on the way. */
    private static final Duration GATHERING = Duration.ofSeconds(10);

    /** A window that has more pairs of namespace and status is read again in smaller ones. */
    private static final int GROUPS = 10_000;

    /** Candidates in the scan's order, and the cursor that follows them. */
    record Found(List<Candidate> jobs, String end) {}

    private record Group(
            String organization, String namespace, String status, List<String> jobs, List<Integer> places) {}

    private final Database db;
    private final Rules rules;
    private final ScanKind kind;
    private final KeysetPager windows;
    private final Deque<Candidate> found = new ArrayDeque<>();
    private final MissingDocuments missing;

    /** Candidates whose namespaces have not been checked for missing documents since they were read. */
    private final List<Candidate> unchecked = new ArrayList<>();

    private boolean checkedAny;

    Scan(Database db, Rules rules, ScanKind kind, String cursor, double maxMissingDocuments) {
        this.missing = new MissingDocuments(db, rules, maxMissingDocuments);
        this.db = db;
        this.rules = rules;
        this.kind = kind;
        this.windows = kind.windows(db, cursor);
    }

    /** The server does the grouping, so that it reads only the candidates' owners, and each of them once. */
    static Sql select(Rules rules, ScanKind kind, Window window) {
        return Sql.of("""
                select o.id as organization, n.id as namespace, garbage.status::text, jobs, places
                from (select "namespaceId", status, array_agg(id) as jobs, array_agg(place) as places
                      from (select j.id, j.status, j."namespaceId", row_number() over (order by j.id)::int as place
                            from {jobs} j where {jobRules}) j
                      group by 1, 2) garbage, {owners}
                where {ownerRules} limit {groups} + 1
                """)
                .with("jobs", kind.jobsIn(window, rules))
                .with("jobRules", rules.aboutJob())
                .with("owners", HostTables.ownersOf("garbage.\"namespaceId\""))
                .with("ownerRules", rules.aboutOwners())
                .with("groups", GROUPS);
    }

    /**
     * Whether there is another page. Once {@code max-jobs} is used up it still reads on, to learn whether the run
     * stops as complete.
     */
    boolean hasNext(long jobsLeft, Deadline deadline) {
        while (jobsLeft <= 0 && found.isEmpty() && !isExhausted() && !deadline.isOver()) {
            gather(1, deadline, () -> true);
        }
        return jobsLeft > 0 && !(isExhausted() && found.isEmpty()) && !deadline.isOver();
    }

    /** Why there is no next page. */
    StopReason stop(Deadline deadline) {
        return isExhausted() && found.isEmpty()
                ? StopReason.COMPLETE
                : deadline.isOver() ? StopReason.at(deadline) : StopReason.MAX_JOBS;
    }

    private boolean isExhausted() {
        return windows.isFinished() && unchecked.isEmpty();
    }

    /** The namespaces whose candidates were left out of the pages. */
    List<DocumentShortfall> shortfalls() {
        return missing.shortfalls();
    }

    /** A page never has more jobs than are left of {@code max-jobs}. */
    Found next(long jobsLeft, Deadline deadline) {
        gather(Math.min(SHORT_PAGE, jobsLeft), deadline, () -> true);
        List<Candidate> jobs = Stream.generate(found::remove)
                .limit(Math.min(Math.min(PAGE, jobsLeft), found.size()))
                .toList();

        return new Found(
                jobs,
                found.isEmpty() ? windows.position() : jobs.get(jobs.size() - 1).id());
    }

    /** Reads for the next page while the last is being collected. An error is left for {@link #next} to meet again. */
    void readAhead(long jobsLeft, Deadline deadline, BooleanSupplier meanwhile) {
        try {
            gather(Math.min(PAGE, jobsLeft), deadline, meanwhile);
        } catch (DatabaseException | GaveUpException e) {
            LoggerFactory.getLogger(Scan.class).debug("reading ahead failed: {}", e.getMessage());
        }
    }

    private void gather(long jobs, Deadline deadline, BooleanSupplier wanted) {
        Deadline gathering = deadline.share(0.5).within(GATHERING);
        while (!windows.isFinished() && found.size() + unchecked.size() < jobs && wanted.getAsBoolean()) {
            windows.next(this::read);
            if (gathering.isOver()) {
                break;
            }
        }
        if (!unchecked.isEmpty()) {
            Set<String> skipped = missing.namespacesToSkip(
                    unchecked.stream().collect(groupingBy(Candidate::namespace, counting())),
                    windows.isFinished() && !checkedAny);
            unchecked.stream().filter(job -> !skipped.contains(job.namespace())).forEach(found::add);
            unchecked.clear();
            checkedAny = true;
        }
    }

    private boolean read(Window window) {
        List<Group> groups = select(rules, kind, window).list(db.under(TransactionProfile.RANGE), Group.class);
        if (groups.size() > GROUPS) {
            windows.keepWithin(GROUPS);
            return false;
        }
        List<@Nullable Candidate> byPlace = new ArrayList<>();
        for (Group group : groups) {
            for (int i = 0; i < group.jobs().size(); i++) {
                int place = group.places().get(i);
                while (byPlace.size() <= place) {
                    byPlace.add(null);
                }
                byPlace.set(
                        place,
                        new Candidate(
                                group.jobs().get(i),
                                group.namespace(),
                                group.organization(),
                                group.status().intern()));
            }
        }
        byPlace.stream().filter(Objects::nonNull).forEach(unchecked::add);
        return true;
    }
}
