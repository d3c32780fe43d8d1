package ingestgc.sweep;

import static ingestgc.host.HostTables.JOB;
import static org.jooq.impl.DSL.noCondition;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.db.Transaction;
import ingestgc.rule.Rule.About;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Goes once round the table in primary-key order: from a cursor to the end, then from the start to the cursor. Each
 * statement reads one window of ids, and the candidates of several windows make a page.
 */
final class Scan {
    /** The cursor before the first job. */
    static final String START = "";

    /** Neighbouring ids belong to different namespaces, so only a large page makes full batches. */
    private static final int PAGE = 200_000;

    /** A page also ends after this long, so that a sparse table is collected, and its cursor moved, on the way. */
    private static final Duration GATHERING = Duration.ofSeconds(10);

    private static final int SMALL_WINDOW = 10_000;
    private static final int LARGEST_WINDOW = 100_000;

    /** A window's time depends on its documents too, so its size follows the clock. */
    private static final Duration WINDOW_TIME = Duration.ofMillis(150);

    /** Candidates in the scan's order, and the cursor that follows them. */
    record Page(List<Candidate> jobs, String end) {}

    private record Group(
            String organization, String namespace, String status, List<String> jobs, List<Integer> places) {}

    private final Database db;
    private final Rules rules;
    private final String origin;
    private final Deque<Candidate> found = new ArrayDeque<>();
    private String position;
    private boolean wrapped;
    private boolean finished;
    private int windowSize = LARGEST_WINDOW / 4;

    Scan(Database db, Rules rules, String cursor) {
        this.db = db;
        this.rules = rules;
        this.origin = cursor;
        this.position = cursor;
    }

    /**
     * The join with the window's documents only spares most jobs the rule's own probe. The server does the grouping,
     * since a row for each job costs a cold JVM more than the scan.
     */
    static Sql select(Rules rules, String after, String last) {
        return Sql.of("""
                select o.id || '' as organization, n.id || '' as namespace, garbage.status::text, jobs, places
                from (select "namespaceId", status, array_agg(id) as jobs, array_agg(place) as places
                      from (select j.id, j.status, j."namespaceId", row_number() over (order by j.id)::int as place
                            from (select j.id, j.status, j."namespaceId", j."updatedAt" from public.ingest_job j
                                  where j.id > {after} and j.id <= {last} and {row} and not exists (
                                      select from public.document d
                                      where d."ingestJobId" = j.id and d."ingestJobId" > {after} and d."ingestJobId" <= {last})
                                  order by j.id offset 0) j
                            where {referrers}) j
                      group by 1, 2) garbage
                join public.namespace n on n.id = garbage."namespaceId"
                join public.organization o on o.id = n."organizationId"
                where {owners}
                """)
                .with("after", after)
                .with("last", last)
                .with("row", rules.about(About.ROW))
                .with("referrers", rules.about(About.REFERRERS))
                .with("owners", rules.about(About.OWNERS));
    }

    /** With the allowance used, it reads on, only to learn whether work remains. */
    boolean hasNext(long allowance, Deadline deadline) {
        while (allowance <= 0 && found.isEmpty() && !finished && !deadline.isOver()) {
            advance();
        }
        return allowance > 0 && stop(deadline) == Stop.MAX_JOBS;
    }

    /** Why there is no next page. */
    Stop stop(Deadline deadline) {
        return finished && found.isEmpty() ? Stop.COMPLETE : deadline.isOver() ? Stop.at(deadline) : Stop.MAX_JOBS;
    }

    /** A page never holds more than the allowance, so workers cannot overdraw it. */
    Page next(long allowance, Deadline deadline) {
        long most = Math.min(PAGE, allowance);
        Deadline gathering = deadline.share(0.5).within(GATHERING);
        while (!finished && found.size() < most) {
            advance();
            if (gathering.isOver()) {
                break;
            }
        }
        List<Candidate> jobs = Stream.generate(found::remove)
                .limit(Math.min(most, found.size()))
                .toList();
        return new Page(jobs, !found.isEmpty() ? jobs.get(jobs.size() - 1).id() : finished ? START : position);
    }

    private void advance() {
        long start = System.nanoTime();
        try {
            String last = db.transaction(Limits.RANGE, this::windowEnd);
            if (!last.equals(START)) {
                keep(select(rules, position, last).list(db.under(Limits.RANGE), Group.class));
            }
            position = last;
        } catch (DatabaseException e) {
            if (e.fault() != Fault.TIMEOUT || windowSize == 1) {
                throw e;
            }
            windowSize = Math.max(1, windowSize / 8);
            return;
        }
        finished = position.equals(origin) || (wrapped && position.equals(START));
        wrapped |= position.equals(START);
        windowSize = resize(windowSize, Durations.since(start));
    }

    private void keep(List<Group> groups) {
        Map<Integer, Candidate> byPlace = new TreeMap<>();
        for (Group group : groups) {
            for (int i = 0; i < group.jobs().size(); i++) {
                byPlace.put(
                        group.places().get(i),
                        new Candidate(group.jobs().get(i), group.namespace(), group.organization(), group.status()));
            }
        }
        found.addAll(byPlace.values());
    }

    /** Some of the time is the network's, which no size would shorten, so a small window grows however long it took. */
    static int resize(int size, Duration took) {
        double fitting = size * Math.min(4, WINDOW_TIME.toNanos() / (double) took.toNanos());
        return (int) Math.min(LARGEST_WINDOW, Math.max(fitting, Math.min(SMALL_WINDOW, size + size / 4 + 1)));
    }

    /** Past the last job there is no window, and the position returns to the start. */
    private String windowEnd(Transaction tx) {
        return Sql.of("""
                select coalesce((select id from public.ingest_job j where {rest} order by id offset {size} - 1 limit 1),
                                (select id from public.ingest_job j where {rest} order by id desc limit 1))
                """)
                .with("rest", JOB.id.gt(position).and(wrapped ? JOB.id.le(origin) : noCondition()))
                .with("size", windowSize)
                .first(tx, String.class)
                .orElse(START);
    }
}
