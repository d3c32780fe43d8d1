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

/**
 * Scans the jobs once in id order and returns the candidates for deletion in pages. The scan starts after a given job
 * id, the cursor, and wraps around at the end of the table. Each query reads a bounded range of job ids, called a
 * window.
 */
final class Scan {
    /**
     * The maximum number of candidates for deletion that the scan returns at a time. Batches are formed by grouping the
     * jobs of such a page by organization. The scan reads in id order, which mixes the organizations, so only a large
     * page contains many jobs of the same organization.
     */
    private static final int MAX_PAGE_SIZE = 50_000;

    /**
     * The maximum time to spend finding one page of jobs to delete. If few jobs are deletable, filling a page could
     * take the whole scan. This limit lets the run delete the jobs found so far and save its position in the scan.
     */
    private static final Duration MAX_TIME_PER_PAGE = Duration.ofSeconds(10);

    /**
     * The maximum number of rows that the scan query may return for one range of job ids. There is one row for each
     * combination of namespace and status. A range that exceeds this limit is read again in smaller ranges.
     */
    private static final int MAX_GROUPS = 10_000;

    /**
     * A page of candidates for deletion, in scan order.
     *
     * @param end the job id after which the scan continues once this page is done
     */
    record Page(List<Candidate> jobs, String end) {
        /**
         * Returns the position from which the scan should resume if only the first {@code count} jobs of this page were
         * processed. Returns empty if the position should not change, because the page has jobs and {@code count} is
         * zero.
         */
        Optional<String> cursorAfter(int count) {
            return count == jobs.size()
                    ? Optional.of(end)
                    : count == 0
                            ? Optional.empty()
                            : Optional.of(jobs.get(count - 1).id());
        }
    }

    /**
     * A group of candidates for deletion that have the same namespace and status. The scan query returns one row for
     * each group.
     *
     * @param ranks the position of each job in id order, counted across all groups. The ranks are used to merge the
     *     groups back into one sorted list.
     */
    private record Group(
            String organization, String namespace, String status, List<String> jobs, List<Integer> ranks) {}

    private final Database db;
    private final Rules rules;
    private final ScanKind kind;
    private final KeysetPager windows;
    private final SkippedNamespaces missingDocuments;

    /**
     * The candidates for deletion that still await a safety check. The check detects namespaces that may have lost
     * documents by accident (see {@link ingestgc.rule.MissingDocuments}). Jobs in those namespaces are skipped, and all
     * other jobs move to {@link #checked}.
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

    /**
     * Returns the query that finds the candidates for deletion in {@code window}, grouped by namespace and status.
     * Grouping on the server means that namespaces and organizations are read once for each group instead of once for
     * each job.
     */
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
     * Returns whether the caller should request another page of jobs. The result is false once the scan is complete,
     * the deadline has passed or {@code jobsLeft} is zero. A true result does not guarantee that the next page contains
     * any jobs.
     *
     * @param jobsLeft the number of jobs that the run may still delete
     */
    boolean mayHaveMore(long jobsLeft, Deadline deadline) {
        // If the run has reached its limit, look for one more deletable job. The result tells stopReason whether the
        // limit left any jobs behind.
        while (jobsLeft <= 0 && checked.isEmpty() && !isComplete() && !deadline.isOver()) {
            fill(1, deadline);
        }
        return jobsLeft > 0 && !isComplete() && !deadline.isOver();
    }

    /** Returns whether the whole table has been scanned and every candidate has been returned. */
    boolean isComplete() {
        return windows.isFinished() && unchecked.isEmpty() && checked.isEmpty();
    }

    /** Returns the reason why the scan ended. Call this after {@link #mayHaveMore} has returned false. */
    StopReason stopReason(Deadline deadline) {
        return isComplete() ? StopReason.COMPLETE : deadline.isOver() ? StopReason.at(deadline) : StopReason.MAX_JOBS;
    }

    /** Reads and returns the next page of candidates for deletion, which contains at most {@code jobsLeft} jobs. */
    Page next(long jobsLeft, Deadline deadline) {
        fill(Math.min(MAX_PAGE_SIZE, jobsLeft), deadline);
        List<Candidate> jobs = Stream.generate(checked::remove)
                .limit(Math.min(Math.min(MAX_PAGE_SIZE, jobsLeft), checked.size()))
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
            // If the deadline interrupted the count of documents, the scan ends normally and the candidates stay
            // unchecked.
            if (e.kind() != ErrorKind.TIMEOUT || !deadline.isOver()) {
                throw e;
            }
        }
    }

    private void checkForMissingDocuments() {
        if (!unchecked.isEmpty()) {
            Set<String> skipped = missingDocuments.checkAndRecord(
                    unchecked.stream().collect(groupingBy(Candidate::namespace, counting())));
            unchecked.stream().filter(job -> !skipped.contains(job.namespace())).forEach(checked::add);
            unchecked.clear();
        }
    }

    private boolean read(Window window) {
        List<Group> groups = select(rules, kind, window).list(db.withProfile(RANGE), Group.class);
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
