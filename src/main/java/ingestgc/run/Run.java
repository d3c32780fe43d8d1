package ingestgc.run;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.db.Pool;
import ingestgc.host.Safety;
import ingestgc.rule.Rules;
import ingestgc.rule.Selection;
import ingestgc.run.Report.Webhooks;
import ingestgc.sweep.Candidate;
import ingestgc.sweep.Pace;
import ingestgc.sweep.Preview;
import ingestgc.sweep.Preview.Loss;
import ingestgc.sweep.Preview.Previewed;
import ingestgc.sweep.Progress;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Sweep;
import ingestgc.sweep.Swept;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.Dispatcher;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One run, from the safety checks to the report. Its clock starts when it is made, and it never throws. */
public final class Run {
    private static final Logger LOG = LoggerFactory.getLogger(Run.class);

    /** The rest of {@code max-duration} is for sending. */
    private static final double COLLECTING = 0.8;

    private static final double PRUNING = 0.1;

    public record DryRun(@JsonUnwrapped Report report, Collection<Loss> namespaces) {}

    /** A run is stored once it has got past the checks. */
    private record Collecting(Swept swept, boolean stored) {}

    private final UUID id;
    private final RunSettings settings;
    private final Deadline deadline;
    private final Deadline collecting;
    private final Database db;

    public Run(UUID id, Pool pool, RunSettings settings, Cancellation cancellation) {
        this.id = id;
        this.settings = settings;
        this.deadline = new Deadline(settings.maxDuration(), cancellation);
        this.collecting = deadline.share(COLLECTING);
        this.db = settings.database(pool, deadline);
    }

    /** What a real run needs of the database. Every refusal comes before the first write. */
    static Selection prepare(Database db, RunSettings settings) {
        Safety.require(db, true);
        settings.sweep().maxReplicaLag().ifPresent(limit -> Safety.refuse(Pace.lagFindings(db)));
        Selection selection = settings.sweep().selection().resolve(db);
        Migrations.apply(db);
        return selection;
    }

    /** Collects, and then sends what is due if it is given a dispatcher: even a failed collection may owe webhooks. */
    public Report sweep(Optional<Dispatcher> dispatcher, Progress progress) {
        Collecting collection = collect(progress);
        Swept swept = collection.swept();
        Backlog backlog = Backlog.EMPTY;
        try {
            if (collection.stored()) {
                dispatcher.ifPresent(
                        own -> own.deliver(db, deadline, settings.webhooks().linger()));
                backlog = Backlog.count(db);
                History.store(db, report(false, swept, delivered(dispatcher), backlog));
            }
        } catch (RuntimeException e) {
            swept = swept.endedBy(e);
        }
        return report(false, swept, delivered(dispatcher), backlog);
    }

    /** Counts what {@link #sweep} would do. */
    public DryRun preview(Consumer<Candidate> each) {
        try {
            Safety.require(db, false);
            Rules rules = Rules.resolve(settings.sweep().selection(), db);
            boolean ours = Migrations.isReadable(db);
            Previewed found = new Preview(db, rules, settings.sweep().maxJobs()).run(ours, collecting, each);
            Backlog backlog = ours ? Backlog.count(db) : Backlog.EMPTY;
            return new DryRun(report(true, warned(found.swept()), 0, backlog), found.namespaces());
        } catch (RuntimeException e) {
            return new DryRun(report(true, Swept.nothing(Stop.ERROR).endedBy(e), 0, Backlog.EMPTY), List.of());
        }
    }

    private Collecting collect(Progress progress) {
        Swept swept = Swept.nothing(Stop.BUSY);
        boolean stored = false;
        try {
            Selection selection = prepare(db, settings);
            try (Lease lease = Lease.acquire(db, id, collecting).orElse(null)) {
                History.begin(db, id);
                stored = true;
                if (lease != null) {
                    History.prune(db, settings.history(), collecting.share(PRUNING));
                    swept = warned(new Sweep(db, id, new Rules(selection, db.now()), settings.sweep())
                            .run(collecting, progress));
                }
                // Before the lease is freed: an unfinished run without it reads as crashed.
                History.store(db, report(false, swept, 0, Backlog.EMPTY));
            }
        } catch (RuntimeException e) {
            swept = swept.endedBy(e);
        }
        return new Collecting(swept, stored);
    }

    private static Swept warned(Swept swept) {
        if (swept.stop() == Stop.MAX_JOBS) {
            LOG.warn("reached max-jobs, and more eligible jobs remain for the next run");
        } else if (swept.stop() == Stop.MAX_DURATION && swept.error().isEmpty()) {
            LOG.warn("reached max-duration before the scan had gone round the table");
        }
        swept.tally()
                .negatives()
                .forEach(counter -> LOG.warn(
                        "totalIngestJobs of {} {} is negative ({}), so it had drifted: see `ingest-gc reconcile`",
                        counter.kind().label(),
                        counter.id(),
                        counter.value()));
        return swept;
    }

    private static long delivered(Optional<Dispatcher> dispatcher) {
        return dispatcher.map(own -> own.sent().delivered()).orElse(0L);
    }

    private Report report(boolean dryRun, Swept swept, long delivered, Backlog backlog) {
        return new Report(
                dryRun,
                deadline.isCancelled() ? Stop.INTERRUPTED : swept.error().isPresent() ? Stop.ERROR : swept.stop(),
                swept.tally(),
                swept.time().toMillis(),
                new Webhooks(swept.tally().queued(), delivered, backlog),
                id,
                swept.error().map(Failure::of),
                db.recovery().counts());
    }
}
