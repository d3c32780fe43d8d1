package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.Finding;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** How large the next batch is, and when it may start. Every pause falls between transactions. */
public final class Pace {
    private static final Logger LOG = LoggerFactory.getLogger(Pace.class);
    private static final Duration LAG_POLL = Duration.ofMillis(250);

    private final Database db;
    private final SweepSettings settings;
    private final Deadline deadline;
    private final int largest;
    private final AtomicInteger size;
    private final AtomicLong nextTurn = new AtomicLong(System.nanoTime());
    private Deadline lagKnown;

    Pace(Database db, SweepSettings settings, Deadline deadline) {
        this.db = db;
        this.settings = settings;
        this.deadline = deadline;
        this.lagKnown = deadline.within(Duration.ZERO);
        // Under a rate, a batch is a tenth of a second's worth, so that deletions are even.
        double paced = settings.maxRate().map(rate -> Math.max(1, rate / 10)).orElse(Double.MAX_VALUE);
        this.largest = (int) Math.min(settings.batchSize(), paced);
        this.size = new AtomicInteger(largest);
    }

    /** To a role without the grant, every replica's lag reads as null, and that must not pass for none. */
    public static List<Finding> lagFindings(Database db) {
        return Sql.of("""
                select 'grants' as check, 'grant pg_read_all_stats to ' || role || ';' as fix,
                       'max-replica-lag is set, but ' || role || ' cannot see replica lag without pg_read_all_stats' as problem
                from quote_ident(current_user) role where not pg_has_role('pg_read_all_stats', 'usage')
                """).list(db, Finding.class);
    }

    int batchSize() {
        return size.get();
    }

    /** For a batch that met its statement timeout. A slow server is slow for every worker. */
    int halve(int tried) {
        LOG.warn("a batch of {} jobs timed out; trying {}", tried, tried / 2);
        return size.accumulateAndGet(tried / 2, Math::min);
    }

    void grow() {
        size.updateAndGet(now -> Math.min(largest, now + now / 4 + 1));
    }

    /** Waits for a batch's turn; false if the deadline came first. Workers queue here, so one pause holds them all. */
    synchronized boolean admit(int jobs) {
        deadline.sleep(Duration.ofNanos(nextTurn.get() - System.nanoTime()));
        settings.maxReplicaLag().ifPresent(this::awaitReplicas);
        nextTurn.set(System.nanoTime() + nanosFor(jobs));
        return !deadline.isOver();
    }

    /** The rate is of deletions, so jobs that cannot be deleted do not use up a paced run. */
    void refund(int jobs) {
        nextTurn.addAndGet(-nanosFor(jobs));
    }

    private long nanosFor(int jobs) {
        return settings.maxRate().map(rate -> (long) (jobs / rate * 1e9)).orElse(0L);
    }

    private void awaitReplicas(Duration limit) {
        if (!lagKnown.isOver() || deadline.isOver()) {
            return;
        }
        Duration lag = lag();
        if (lag.compareTo(limit) > 0) {
            LOG.warn("pausing: a replica is {} behind, more than max-replica-lag", Durations.format(lag));
            while (lag.compareTo(limit) > 0 && deadline.sleep(LAG_POLL)) {
                lag = lag();
            }
        }
        lagKnown = deadline.within(LAG_POLL);
    }

    /** A replica that has caught up goes on showing its last lag for a while, so it is left out. */
    private Duration lag() {
        return Duration.ofMillis(Sql.of("""
                select coalesce(extract(epoch from max(replay_lag)) * 1000, 0)::bigint
                from pg_stat_replication where replay_lsn < pg_current_wal_flush_lsn()
                """).list(db, Long.class).get(0));
    }
}
