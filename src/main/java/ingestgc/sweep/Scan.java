package ingestgc.sweep;

import static ingestgc.db.TransactionProfile.RANGE;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import ingestgc.batch.Candidate;
import ingestgc.batch.StopReason;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.KeysetPager;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import ingestgc.rule.Rules;
import ingestgc.rule.SkippedNamespaces;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Goes once round the jobs in primary-key order, a window at a time, and yields the garbage in pages. */
final class Scan {
    /** Neighbouring ids belong to different organizations, so only a large page keeps each one's jobs together. */
    private static final int PAGE = 50_000;

    /** A page also ends after this long, so that a sparse table is collected, and its cursor moved, on the way. */
    private static final Duration MAX_TIME_PER_PAGE = Duration.ofSeconds(10);

    /**
     * Bounds the rows of an answer. A window that has more pairs of namespace and status is read again in smaller ones.
     */
    private static final int MAX_GROUPS = 10_000;

    /** Candidates in the scan's order, and the cursor that follows them. */
    record Page(List<Candidate> jobs, String end) {
        /** The cursor that follows so many of them. It is empty if that is where the page began. */
        Optional<String> cursorAfter(int count) {
            return count == jobs.size()
                    ? Optional.of(end)
                    : count == 0
                            ? Optional.empty()
                            : Optional.of(jobs.get(count - 1).id());
        }
    }

    /** The candidates that share a namespace and a status, each with its rank in the order of the window. */
    private record Group(
            String organization, String namespace, String status, List<String> jobs, List<Integer> ranks) {}

    private final Database db;
    private final Rules rules;
    private final ScanKind kind;
    private final KeysetPager windows;
    private final SkippedNamespaces missingDocuments;

    /**
     * Candidates are read into the first list, and move to the second once their namespaces pass
     * {@link MissingDocuments}.
     */
    private final List<Candidate> unchecked = new ArrayList<>();

    private final Deque<Candidate> checked = new ArrayDeque<>();

    Scan(Database db, Rules rules, ScanKind kind, String cursor, SkippedNamespaces missingDocuments) {
        this.missingDocuments = missingDocuments;
        this.db = db;
        this.rules = rules;
        this.kind = kind;
        this.windows = kind.windows(db, cursor);
    }

    /** The server does the grouping, so that it reads only the candidates' owners, and each of them once. */
    static Sql select(Rules rules, ScanKind kind, Window window) {
        return Sql.of("""
                select o.id as organization, n.id as namespace, garbage.status::text, jobs, ranks
                from (select "namespaceId", status, array_agg(id) as jobs, array_agg(rank) as ranks
                      from (select j.id, j.status, j."namespaceId", row_number() over (order by j.id)::int as rank
                            from {jobs} j where {jobRules}) j
                      group by 1, 2) garbage, {owners}
                where {ownerRules} limit {groups} + 1
                """)
                .with("jobs", kind.jobsIn(window, rules))
                .with("jobRules", rules.aboutJob())
                .with("owners", HostTables.ownersOf("garbage.\"namespaceId\""))
                .with("ownerRules", rules.aboutOwners())
                .with("groups", MAX_GROUPS);
    }

    /**
     * Whether to ask for another page, which may be empty. Once {@code max-jobs} is used up it still reads on, to learn
     * whether the run stops as complete.
     */
    boolean mayHaveMore(long jobsLeft, Deadline deadline) {
        while (jobsLeft <= 0 && checked.isEmpty() && !isComplete() && !deadline.isOver()) {
            fill(1, deadline);
        }
        return jobsLeft > 0 && !isComplete() && !deadline.isOver();
    }

    /** Whether it has gone round the table, and has yielded every candidate. */
    boolean isComplete() {
        return windows.isFinished() && unchecked.isEmpty() && checked.isEmpty();
    }

    /** Why there is no next page. */
    StopReason stopReason(Deadline deadline) {
        return isComplete() ? StopReason.COMPLETE : deadline.isOver() ? StopReason.at(deadline) : StopReason.MAX_JOBS;
    }

    /** A page never has more jobs than are left of {@code max-jobs}. */
    Page next(long jobsLeft, Deadline deadline) {
        fill(Math.min(PAGE, jobsLeft), deadline);
        List<Candidate> jobs = Stream.generate(checked::remove)
                .limit(Math.min(Math.min(PAGE, jobsLeft), checked.size()))
                .toList();
        return new Page(
                jobs,
                checked.isEmpty()
                        ? windows.position()
                        : jobs.get(jobs.size() - 1).id());
    }

    private void fill(long jobs, Deadline deadline) {
        Deadline filling = deadline.half().within(MAX_TIME_PER_PAGE);
        while (!windows.isFinished() && checked.size() + unchecked.size() < jobs) {
            windows.next(this::read);
            if (filling.isOver()) {
                break;
            }
        }
        try {
            checkForMissingDocuments();
        } catch (DatabaseException e) {
            // A count that the deadline cut off ends the scan like any other work, and its candidates stay unchecked.
            if (e.kind() != ErrorKind.TIMEOUT || !deadline.isOver()) {
                throw e;
            }
        }
    }

    private void checkForMissingDocuments() {
        if (!unchecked.isEmpty()) {
            Set<String> skipped =
                    missingDocuments.among(unchecked.stream().collect(groupingBy(Candidate::namespace, counting())));
            unchecked.stream().filter(job -> !skipped.contains(job.namespace())).forEach(checked::add);
            unchecked.clear();
        }
    }

    private boolean read(Window window) {
        List<Group> groups = select(rules, kind, window).list(db.under(RANGE), Group.class);
        if (groups.size() > MAX_GROUPS) {
            windows.limitTo(MAX_GROUPS);
            return false;
        }
        record Ranked(int rank, Candidate job) {}
        List<Ranked> ranked = new ArrayList<>();
        for (Group group : groups) {
            for (int i = 0; i < group.jobs().size(); i++) {
                Candidate job = new Candidate(
                        group.jobs().get(i),
                        group.namespace(),
                        group.organization(),
                        group.status().intern());
                ranked.add(new Ranked(group.ranks().get(i), job));
            }
        }
        ranked.sort(Comparator.comparingInt(Ranked::rank));
        ranked.forEach(one -> unchecked.add(one.job()));
        return true;
    }
}
