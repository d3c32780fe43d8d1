package ingestgc.sweep;

import static ingestgc.host.Host.DOCUMENT_JOB;
import static ingestgc.host.Host.JOB;
import static ingestgc.host.Host.JOB_ID;
import static ingestgc.host.Host.OWNERS;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Mode;
import ingestgc.db.Row;
import ingestgc.db.Transaction;
import ingestgc.host.Host;
import ingestgc.rule.Eligibility;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jooq.Condition;
import org.jooq.Field;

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

    /** What is done with the candidates: they are collected, or only counted. */
    interface Pages {
        /** Deals with every job of the page; false if the deadline came first. */
        boolean take(List<Candidates> page);

        /** How much of {@code max-jobs} is used. */
        long used();

        /** Every job up to this id is dealt with. */
        default void reached(String cursor) {}
    }

    private record Found(Candidates candidates, String last) {}

    /** It is full if it ended early, at its limit of candidates. */
    private record Window(String last, List<Candidates> candidates, boolean full) {}

    private final Database db;
    private final String select;
    private final String origin;
    private String position;
    private boolean wrapped;
    private boolean finished;
    private int windowSize = LARGEST_WINDOW / 4;

    Scan(Database db, Eligibility rule, String cursor) {
        this.db = db;
        this.select = select(rule);
        this.origin = cursor;
        this.position = cursor;
    }

    /**
     * It binds the window's bounds twice, and then a limit. Repeating the bounds on the documents keeps that side of
     * the join as small. The server does the grouping, since a row for each job costs a cold JVM more than the scan.
     */
    static String select(Eligibility rule) {
        return Host.sql(
                """
                select organization, namespace, status, array_agg(id) as jobs, max(max(id)) over () as last
                from (select j.id, j.status, n.id as namespace, o.id as organization
                      from (select j.id, j.status, j."namespaceId" from {0} where {1} and {2} and {3}
                            order by j.id offset 0) j
                      join {4} on n.id = j."namespaceId"
                      where {5} order by j.id limit ?) garbage
                group by organization, namespace, status order by namespace, status
                """, JOB, within(JOB_ID), rule.job(), rule.emptyWithin(within(DOCUMENT_JOB)), OWNERS, rule.owners());
    }

    private static Condition within(Field<String> id) {
        return id.gt(Host.BIND).and(id.le(Host.BIND));
    }

    Stop circle(Pages pages, long maxJobs, Deadline deadline) {
        while (!finished) {
            if (deadline.isOver()) {
                return Stop.at(deadline);
            }
            // A page never holds more than the allowance, so workers cannot overdraw it.
            int allowance = (int) Math.min(PAGE, maxJobs - pages.used());
            List<Candidates> page =
                    gather(Math.max(1, allowance), deadline.share(0.5).within(GATHERING));
            if (allowance == 0 && !page.isEmpty()) {
                return Stop.MAX_JOBS;
            }
            if (!pages.take(page)) {
                return Stop.at(deadline);
            }
            pages.reached(finished ? START : position);
        }
        return Stop.COMPLETE;
    }

    private List<Candidates> gather(int jobs, Deadline gathering) {
        List<Candidates> page = new ArrayList<>();
        int room = jobs;
        do {
            List<Candidates> more = advance(room);
            page.addAll(more);
            room -= Candidates.count(more);
        } while (!finished && room > 0 && !gathering.isOver());
        return page;
    }

    private List<Candidates> advance(int limit) {
        long start = System.nanoTime();
        Window window;
        try {
            window = db.transaction(Mode.RANGE, tx -> read(tx, limit));
        } catch (DatabaseException e) {
            if (e.fault() != Fault.TIMEOUT || windowSize == 1) {
                throw e;
            }
            windowSize = Math.max(1, windowSize / 8);
            return List.of();
        }
        position = window.last();
        finished = position.equals(origin) || (wrapped && position.equals(START));
        wrapped |= position.equals(START);
        // The rest of a full window was read for nothing.
        windowSize = window.full() ? Math.max(1, windowSize / 2) : resize(windowSize, Durations.since(start));
        return window.candidates();
    }

    /** Some of the time is the network's, which no size would shorten, so a small window grows however long it took. */
    static int resize(int size, Duration took) {
        double fitting = size * Math.min(4, WINDOW_TIME.toNanos() / (double) took.toNanos());
        return (int) Math.min(LARGEST_WINDOW, Math.max(fitting, Math.min(SMALL_WINDOW, size + size / 4 + 1)));
    }

    /** Past the last job there is no window, and the position returns to the start. */
    private Window read(Transaction tx, int limit) {
        String rest = "from public.ingest_job where id > ? and (not ? or id <= ?)";
        String last = tx.one(
                "select coalesce((select id %1$s order by id offset ? limit 1),".formatted(rest)
                        + " (select id %1$s order by id desc limit 1), ?) as last".formatted(rest),
                row -> row.text("last"),
                position,
                wrapped,
                origin,
                windowSize - 1,
                position,
                wrapped,
                origin,
                START);
        List<Found> found =
                last.equals(START) ? List.of() : tx.list(select, Scan::found, position, last, position, last, limit);
        List<Candidates> candidates = found.stream().map(Found::candidates).toList();
        boolean full = Candidates.count(candidates) == limit;
        return new Window(full ? found.get(0).last() : last, candidates, full);
    }

    private static Found found(Row row) throws SQLException {
        return new Found(
                new Candidates(row.text("organization"), row.text("namespace"), row.text("status"), row.texts("jobs")),
                row.text("last"));
    }
}
