package ingestgc.run;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Migrations;
import ingestgc.db.OurSchema;
import ingestgc.db.Pause;
import ingestgc.db.Pool;
import ingestgc.host.Grants;
import ingestgc.host.Watch;
import ingestgc.host.Watch.WatchState;
import ingestgc.run.Report.Webhooks;
import ingestgc.sweep.Candidate;
import ingestgc.sweep.Preview;
import ingestgc.sweep.Preview.Loss;
import ingestgc.sweep.Preview.Previewed;
import ingestgc.sweep.Progress;
import ingestgc.sweep.Shortfall;
import ingestgc.sweep.Stop;
import ingestgc.sweep.Sweep;
import ingestgc.sweep.SweepResult;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.webhook.Backlog;
import ingestgc.webhook.DeliveryCounts;
import ingestgc.webhook.Dispatcher;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One run, from the safety checks to the report. Its clock starts when it is made, and it never throws. */
public final class Run {
    private static final Logger LOG = LoggerFactory.getLogger(Run.class);

    /** The rest of {@code max-duration} is for maintenance and sending. */
    private static final double COLLECTING = 0.8;

    private static final double MAINTENANCE = 0.25;

    public record DryRun(@JsonUnwrapped Report report, Collection<Loss> namespaces) {}

    /** What is known of the run so far. */
    private record SoFar(SweepResult swept, boolean undo, Optional<Failure> failure) {
        SoFar(SweepResult swept, boolean undo) {
            this(
                    swept,
                    undo,
                    swept.error()
                            .map(Failure::of)
                            .or(() -> Shortfall.refusal(swept.shortfalls())
                                    .map(why -> new Failure(Failure.UNSUITABLE, why))));
        }

        /** The first failure is the one reported, and a different one after it is logged. */
        SoFar failing(Throwable error) {
            return failing(Failure.of(error));
        }

        SoFar failing(Failure next) {
            failure.filter(first -> !first.message().equals(next.message()))
                    .ifPresent(first -> LOG.error("{}", next.message()));
            return new SoFar(swept, undo, failure.or(() -> Optional.of(next)));
        }

        SoFar then(Runnable step) {
            try {
                step.run();
                return this;
            } catch (RuntimeException | Error e) {
                return failing(e);
            }
        }
    }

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

    /**
     * Collects, does the maintenance, and sends what is due if it is given a dispatcher. A collection that failed or was
     * refused stops neither: earlier ones still owe their erasures and their webhooks.
     */
    public Report sweep(Optional<Dispatcher> dispatcher, Progress progress) {
        SoFar run = collect(progress);

        Optional<Backlog> backlog = Optional.empty();
        Supplier<DeliveryCounts> delivered =
                () -> dispatcher.map(Dispatcher::sent).orElse(DeliveryCounts.NOTHING);
        try {
            if (run.swept().error().isEmpty() || storeFailed(run)) {
                Optional<String> notErased = new Maintenance(db.pool(), settings, deadline.share(MAINTENANCE)).run(id);
                if (notErased.isPresent()) {
                    run = run.failing(new Failure(Failure.FAILED, notErased.get()));
                }
                run = run.then(() -> dispatcher.ifPresent(
                        own -> own.deliver(db, deadline, settings.webhooks().linger())));
                Optional<String> notHandedOver = dispatcher.flatMap(Dispatcher::failure);
                if (notHandedOver.isPresent()) {
                    run = run.failing(new Failure(Failure.FAILED, notHandedOver.get()));
                }
                backlog = Backlog.count(db);
                RunStore.store(db, report(false, run, delivered.get(), backlog));
            }
        } catch (RuntimeException | Error e) {
            run = run.failing(e);
        }
        return report(false, run, delivered.get(), backlog);
    }

    /** Counts what {@link #sweep} would do. */
    public DryRun preview(Consumer<Candidate> each) {
        try {
            Preflight cleared = Preflight.check(db, settings, false);
            OurSchema schema = cleared.rules().schema();
            if (schema.canRead("hold") && Pause.isOn(db)) {
                LOG.warn("collection is paused, so this is what a run would do after `ingest-gc resume`");
            }
            Previewed found = new Preview(
                            db,
                            cleared.rules(),
                            settings.sweep(),
                            settings.webhooks().enabled())
                    .run(collecting, each);
            Optional<Backlog> backlog = schema.isReadable()
                    ? Backlog.count(db)
                    : Optional.of(Backlog.EMPTY).filter(none -> !schema.exists());
            return new DryRun(
                    report(
                            true,
                            new SoFar(warned(found.swept()), cleared.records().undo()),
                            DeliveryCounts.NOTHING,
                            backlog),
                    found.namespaces());
        } catch (RuntimeException e) {
            return new DryRun(
                    report(
                            true,
                            new SoFar(SweepResult.nothing(Stop.ERROR).endedBy(e), false),
                            DeliveryCounts.NOTHING,
                            Optional.empty()),
                    List.of());
        }
    }

    private SoFar collect(Progress progress) {
        SoFar run = null;
        try {
            Preflight cleared = Preflight.check(db, settings, true);
            boolean paused = Pause.isOn(db);
            try (Lease lease = paused ? null : Lease.acquire(db, id, collecting).orElse(null)) {
                SweepResult swept = SweepResult.nothing(paused ? Stop.PAUSED : Stop.BUSY);
                RunStore.begin(db, id, settings);
                if (lease != null) {
                    swept = new Sweep(db, id, cleared.rules(), settings.sweep(), cleared.records())
                            .run(watch(), collecting, progress);
                }
                run = new SoFar(warned(swept), cleared.records().undo());
                // Before the lease is freed: an unfinished run without it reads as crashed.
                RunStore.store(db, report(false, run, DeliveryCounts.NOTHING, Optional.empty()));
            }
            return run;
        } catch (RuntimeException | Error e) {
            return run == null ? new SoFar(SweepResult.nothing(Stop.ERROR).endedBy(e), false) : run.failing(e);
        }
    }

    /** A refusal is stored wherever our schema is there to write. Where it is not, the refusal has said so. */
    private boolean storeFailed(SoFar run) {
        if (run.swept().error().orElseThrow() instanceof DatabaseException database
                && database.fault() == Fault.REFUSED) {
            return false;
        }
        try {
            if (!Grants.onSchemas(db, true).isEmpty() || !Migrations.upgrade(db, false)) {
                return false;
            }
        } catch (DatabaseException e) {
            return false;
        }
        RunStore.begin(db, id, settings);
        RunStore.store(db, report(false, run, DeliveryCounts.NOTHING, Optional.empty()));
        return true;
    }

    private Watch watch() {
        Watch watch = Watch.read(db, true);
        if (!watch.isOn() && watch.state() != WatchState.NOT_INSTALLED) {
            LOG.warn(
                    "the watch is {}, so this run reads the whole table: see `ingest-gc doctor`",
                    watch.state().label());
        }
        return watch;
    }

    private static SweepResult warned(SweepResult swept) {
        switch (swept.stop()) {
            case MAX_JOBS -> LOG.warn("reached max-jobs, and more eligible jobs remain for the next run");
            case MAX_DURATION -> LOG.warn("reached max-duration before the scan had gone round the table");
            case PAUSED ->
                LOG.warn(
                        "collecting and sending are paused: `ingest-gc status` says by whom, and `ingest-gc resume` ends that");
            default -> {}
        }
        swept.tally()
                .negatives()
                .forEach(counter -> LOG.warn(
                        "totalIngestJobs of {} {} is negative ({}), so it had drifted: see `ingest-gc reconcile`",
                        counter.kind().label(),
                        counter.id(),
                        counter.value()));
        swept.shortfalls().stream().limit(20).forEach(shortfall -> LOG.warn("skipped {}", shortfall.describe()));
        return swept;
    }

    private Report report(boolean dryRun, SoFar run, DeliveryCounts delivered, Optional<Backlog> backlog) {
        SweepResult swept = run.swept();
        return new Report(
                dryRun,
                deadline.isCancelled() ? Stop.INTERRUPTED : run.failure().isPresent() ? Stop.ERROR : swept.stop(),
                swept.tally(),
                swept.time().toMillis(),
                Webhooks.of(swept.tally().queued(), delivered, backlog),
                id,
                run.failure(),
                db.recovery().counts(),
                run.undo(),
                swept.scan(),
                swept.shortfalls(),
                settings.origin().scheduled());
    }
}
