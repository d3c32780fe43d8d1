package ingestgc.run;

import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.db.Mode;
import ingestgc.db.Pool;
import ingestgc.host.Safety;
import ingestgc.rule.Eligibility;
import ingestgc.rule.Selection;
import ingestgc.sweep.Pace;
import ingestgc.sweep.Preview;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Sweep;
import ingestgc.sweep.Tally;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.webhook.Dispatcher;
import ingestgc.webhook.Outbox;
import ingestgc.webhook.Outbox.Backlog;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One run, from the safety checks to the report. Its clock starts when it is made, and it never throws. */
public final class Run {
    private static final Logger LOG = LoggerFactory.getLogger(Run.class);
    /** The rest of {@code max-duration} is for sending. */
    private static final double COLLECTING = 0.8;

    private static final double PRUNING = 0.1;

    private final UUID id;
    private final RunSettings settings;
    private final Deadline deadline;
    private final Deadline collecting;
    private final Database db;
    private final Tally tally = new Tally();
    private Stop stop = Stop.ERROR;
    private Duration sweepTime = Duration.ZERO;
    private Backlog backlog = Backlog.EMPTY;
    private long delivered;
    private Optional<Failure> failure = Optional.empty();
    private boolean stored;

    public Run(UUID id, Pool pool, RunSettings settings, Cancellation cancellation) {
        this.id = id;
        this.settings = settings;
        this.deadline = new Deadline(settings.maxDuration(), cancellation);
        this.collecting = deadline.share(COLLECTING);
        this.db = settings.database(pool, deadline);
    }

    public Database database() {
        return db;
    }

    public Tally tally() {
        return tally;
    }

    /** What a real run needs of the database. Every refusal comes before the first write. */
    static Selection prepare(Database db, RunSettings settings) {
        Safety.require(db, true);
        settings.sweep().maxReplicaLag().ifPresent(limit -> Safety.refuse(Pace.lagFindings(db)));
        Selection selection = settings.sweep().selection().resolve(db);
        Migrations.apply(db);
        return selection;
    }

    /** Collects, unless another run is doing so. */
    public Run collect() {
        step(() -> {
            Selection selection = prepare(db, settings);
            Optional<Lease> lease = Lease.acquire(db, id, collecting);
            if (lease.isEmpty()) {
                stop = Stop.BUSY;
                store();
                return;
            }
            try (Lease held = lease.get()) {
                step(() -> sweep(selection));
                // Before the lease is freed: an unfinished run without it reads as crashed.
                store();
            }
        });
        return this;
    }

    private void sweep(Selection selection) {
        db.transaction(Mode.BRIEF, tx -> History.begin(tx, id));
        History.prune(db, settings.history(), collecting.share(PRUNING));
        timed(new Sweep(db, id, new Eligibility(selection, db.now()), settings.sweep(), collecting, tally)::run);
    }

    /** Sends what is due, even after a collection that failed: earlier commits still owe their webhooks. */
    public Run deliver(Dispatcher dispatcher) {
        if (stored) {
            step(() -> dispatcher.deliver(db, deadline, settings.webhooks().linger()));
            delivered = dispatcher.sent().delivered();
        }
        return this;
    }

    public Report finish() {
        if (stored) {
            step(() -> {
                backlog = db.transaction(Mode.BRIEF, Outbox::backlog);
                store();
            });
        }
        return report(false, tally.counts());
    }

    /** Instead of all the above: counts what they would do. */
    public Report preview(Preview preview) {
        step(() -> {
            Safety.require(db, false);
            Eligibility rule = Eligibility.resolve(settings.sweep().selection(), db);
            boolean ours = Migrations.isReadable(db);
            timed(preview.prepare(rule, settings.sweep().maxJobs(), ours, collecting));
            backlog = ours ? db.transaction(Mode.BRIEF, Outbox::backlog) : Backlog.EMPTY;
        });
        return report(true, preview.counts());
    }

    private void timed(Supplier<Stop> circle) {
        long start = System.nanoTime();
        try {
            stop = circle.get();
        } finally {
            sweepTime = Durations.since(start);
        }
        if (stop == Stop.MAX_JOBS) {
            LOG.warn("reached max-jobs, and more eligible jobs remain for the next run");
        } else if (stop == Stop.MAX_DURATION) {
            LOG.warn("reached max-duration before the scan had gone round the table");
        }
    }

    private void store() {
        Report report = report(false, tally.counts());
        db.transaction(Mode.BRIEF, tx -> History.begin(tx, id) + History.finish(tx, report));
        stored = true;
    }

    /** The first failure is the cause, and later ones are its echoes. */
    private void step(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException e) {
            failure = failure.or(() -> Optional.of(Failure.of(e)));
        }
    }

    private Report report(boolean dryRun, Tally.Counts jobs) {
        return new Report(
                id,
                dryRun,
                deadline.isCancelled() ? Stop.INTERRUPTED : failure.isPresent() ? Stop.ERROR : stop,
                jobs,
                sweepTime,
                delivered,
                backlog,
                db.recovery().counts(),
                tally.negatives(),
                failure);
    }
}
