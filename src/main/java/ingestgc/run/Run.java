package ingestgc.run;

import ingestgc.batch.BatchOutcome.NegativeCounter;
import ingestgc.batch.Candidate;
import ingestgc.batch.StopReason;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.dispatch.DeliveryLog;
import ingestgc.dispatch.Dispatcher;
import ingestgc.hold.Pause;
import ingestgc.input.UsageException;
import ingestgc.lease.Lease;
import ingestgc.outbox.WebhookBacklog;
import ingestgc.run.RunReport.Webhooks;
import ingestgc.safety.Grants;
import ingestgc.schema.Migrations;
import ingestgc.schema.Replication;
import ingestgc.schema.SchemaState;
import ingestgc.sweep.DryRun;
import ingestgc.sweep.DryRun.NamespaceForecast;
import ingestgc.sweep.Sweep;
import ingestgc.sweep.SweepProgress;
import ingestgc.sweep.SweepResult;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import ingestgc.watch.Watch;
import ingestgc.watch.Watch.WatchState;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One run, from the safety checks to the report. Its clock starts when it is made, and it never throws. */
public final class Run {
    private static final Logger LOG = LoggerFactory.getLogger(Run.class);

    /** The share of {@code max-duration} for collecting. The rest is for maintenance and sending. */
    private static final double COLLECTING_SHARE = 0.8;

    /** Of the time that is then left, maintenance may take this share. */
    private static final double MAINTENANCE_SHARE = 0.25;

    /** Is told when the run begins to write and how it ended, for the audit trail. */
    public record Audit(Consumer<Database> begin, BiConsumer<Database, String> finish) {
        public static final Audit NONE = new Audit(db -> {}, (db, result) -> {});
    }

    private final UUID id;
    private final long startedAt = System.nanoTime();
    private final Function<StoredSettings, RunSettings> resolveSettings;
    private final Audit audit;
    private final Deadline deadline;
    private final Deadline collecting;
    private final Database db;

    // What is known so far. The report is made of these.
    private final SweepProgress progress = new SweepProgress();
    private RunSettings settings;
    private Optional<StoredSettings> stored = Optional.empty();
    private StopReason stopReason = StopReason.ERROR;
    private boolean keepsCopies;
    private final DeliveryLog deliveries = new DeliveryLog();
    private Optional<WebhookBacklog> backlog = Optional.empty();
    private Optional<Failure> failure = Optional.empty();

    /**
     * Nothing is read yet.
     *
     * @param resolveSettings gives the run's settings, once it has read the stored ones. If those change, the run
     *     stops.
     */
    public Run(
            UUID id,
            Pool pool,
            Function<StoredSettings, RunSettings> resolveSettings,
            Audit audit,
            Cancellation cancellation) {
        this.id = id;
        this.resolveSettings = resolveSettings;
        this.audit = audit;
        this.settings = resolveSettings.apply(StoredSettings.NONE);
        this.deadline = new Deadline(settings.maxDuration(), cancellation);
        this.collecting = deadline.share(COLLECTING_SHARE);
        this.db = new Database(pool, new Recovery(settings.recoveryBudget(), deadline));
    }

    public SweepProgress progress() {
        return progress;
    }

    /** The schedule's settings as it found them, if it came that far. */
    public Optional<StoredSettings> stored() {
        return stored;
    }

    public RunSettings settings() {
        return settings;
    }

    /** What it has sent, and whether a hand-over failed. */
    public DeliveryLog deliveries() {
        return deliveries;
    }

    /**
     * Collects, does the maintenance, and sends what is due. The last two happen even if collecting failed or the
     * database is unsafe, since earlier runs have left copies to erase and webhooks to send. A run that ends in a usage
     * error is only recorded, and one that may not write at all does nothing.
     */
    public RunReport sweep() {
        return run(this::collect, true);
    }

    /** The same for a process that sends all the time by itself. */
    public RunReport sweepWithoutSending() {
        return run(this::collect, false);
    }

    /** The same for a run that is known to be refused, and so collects nothing. */
    public RunReport refuse(RuntimeException refusal) {
        return run(
                () -> {
                    throw refusal;
                },
                true);
    }

    private RunReport run(Runnable collect, boolean send) {
        attempt(() -> {
            Replication.refuseOnSubscriber(db);
            readSettings();
            Optional<Throwable> error = attempt(() -> {
                settings.requireAccepted();
                collect.run();
            });
            boolean recorded = error.isEmpty() || tryToStoreFailedRun(error.get());
            if (recorded && error.filter(UsageException.class::isInstance).isEmpty()) {
                maintainAndSend(send);
            }
        });
        audit.finish().accept(db, "Run " + id + " " + report(false).summary() + ".");
        return report(false);
    }

    private void readSettings() {
        StoredSettings found = StoredSettings.read(db);
        settings = resolveSettings.apply(found);
        stored = Optional.of(found);
    }

    /** Counts what {@link #sweep} would do, and writes nothing. */
    public RunReport dryRun(Consumer<Candidate> jobs, Consumer<NamespaceForecast> namespaces) {
        progress.startDryRun();
        attempt(() -> {
            readSettings();
            Preflight preflight = Preflight.run(db, settings, false);
            SchemaState schema = preflight.rules().schema();
            if (Pause.isOn(schema.tableOrEmpty(db, "hold"))) {
                LOG.warn("collection is paused, so this is what a run would do after `ingest-gc resume`");
            }
            keepsCopies = preflight.bookkeeping().undo();
            DryRun dryRun = new DryRun(
                    db,
                    preflight.rules(),
                    preflight.missingDocuments(),
                    settings.sweep(),
                    settings.webhooks().enabled(),
                    progress);
            stopReason = dryRun.run(collecting, jobs, namespaces);
            failIfDocumentsAreMissing();
            logWarnings();
            backlog = switch (schema.status()) {
                case READY, ABSENT -> WebhookBacklog.count(schema.tablesOrEmpty(db));
                case UNREADABLE, OUTDATED -> Optional.empty();
            };
        });
        return report(true);
    }

    private void collect() {
        Preflight preflight = Preflight.run(Pause.yielding(db), settings, true);
        audit.begin().accept(db);
        keepsCopies = preflight.bookkeeping().undo();
        boolean paused = Pause.isOn(db);
        try (Lease lease = paused ? null : Lease.acquire(db, id, collecting).orElse(null)) {
            if (lease == null) {
                stopReason = paused ? StopReason.PAUSED : StopReason.BUSY;
            } else {
                RunStore.start(id, settings, Durations.since(startedAt)).run(db);
                CommitResolver commits = new CommitResolver(db, id);
                Sweep sweep = new Sweep(
                        Pause.yielding(db),
                        commits,
                        preflight.rules(),
                        preflight.missingDocuments(),
                        settings.sweep(),
                        preflight.bookkeeping(),
                        settings.stored().isCurrent(),
                        progress);
                attempt(() -> stopReason = sweep.run(watch(), collecting));
                attempt(() -> commits.confirm().ifPresent(progress::keepOnly));
            }
            failIfDocumentsAreMissing();
            logWarnings();
            // This comes before the lease is released, because an unfinished run without the lease is shown as crashed.
            store();
        }
    }

    private void maintainAndSend(boolean send) {
        new Maintenance(db, settings, deadline.share(MAINTENANCE_SHARE))
                .run(id)
                .ifPresent(why -> fail(new Failure(Failure.FAILED, why)));
        if (send) {
            try (Dispatcher dispatcher = new Dispatcher(settings.webhooks(), deliveries)) {
                attempt(() -> dispatcher.deliver(db, deadline, settings.stored().isCurrent()));
            }
        }
        if (stopReason != StopReason.PAUSED
                && stopReason != StopReason.BUSY
                && settings.stored().haveChanged(db)) {
            LOG.warn("the stored settings changed, so this run has stopped, and the next run will use the new values");
            stopReason = StopReason.SETTINGS_CHANGED;
        }
        deliveries.handoverFailure().ifPresent(why -> fail(new Failure(Failure.FAILED, why)));
        backlog = WebhookBacklog.count(db);
        RunStore.finish(report(false)).run(db);
    }

    /**
     * Stores a run that failed or was refused. False if it cannot log in, or has no schema of ours that it may write.
     */
    private boolean tryToStoreFailedRun(Throwable error) {
        try {
            db.clearCachedFacts();
            boolean loginRefused =
                    error instanceof DatabaseException database && database.kind() == ErrorKind.LOGIN_REFUSED;
            if (loginRefused || !Grants.onSchemas(db, true).isEmpty() || !Migrations.upgrade(db, false)) {
                return false;
            }
        } catch (DatabaseException e) {
            return false;
        }
        audit.begin().accept(db);
        store();
        return true;
    }

    /** A run that never had the lease gets its start and its end in one transaction, so that it never looks crashed. */
    private void store() {
        RunStore.start(id, settings, Durations.since(startedAt))
                .then(RunStore.finish(report(false)))
                .run(db);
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

    private void failIfDocumentsAreMissing() {
        progress.result().missing().refusal().ifPresent(why -> fail(new Failure(Failure.UNSUITABLE, why)));
    }

    private void logWarnings() {
        SweepResult result = progress.result();
        switch (stopReason) {
            case MAX_JOBS -> LOG.warn("reached max-jobs, and more eligible jobs remain for the next run");
            case MAX_DURATION -> LOG.warn("reached max-duration before all jobs had had their turn");
            case PAUSED ->
                LOG.warn("collecting and sending are paused: `ingest-gc status` says by whom,"
                        + " and `ingest-gc resume` ends that");
            default -> {}
        }
        for (NegativeCounter counter : result.negativeCounters()) {
            LOG.warn(
                    "totalIngestJobs of {} {} is negative ({}), so it had drifted: see `ingest-gc reconcile`",
                    counter.kind().label(),
                    counter.id(),
                    counter.value());
        }
        result.missing().warning().ifPresent(LOG::warn);
    }

    /** Runs one part of the run. What it throws is returned, and fails the run unless it is a pause. */
    private Optional<Throwable> attempt(Runnable part) {
        try {
            part.run();
            return Optional.empty();
        } catch (Pause.PausedException e) {
            stopReason = StopReason.PAUSED;
            return Optional.of(e);
        } catch (RuntimeException | Error e) {
            fail(Failure.of(e));
            return Optional.of(e);
        }
    }

    /** The first failure is the one that is reported. A different one after it is logged. */
    private void fail(Failure next) {
        if (failure.isEmpty()) {
            failure = Optional.of(next);
        } else if (!failure.get().message().equals(next.message())) {
            LOG.error("{}", next.message());
        }
    }

    private RunReport report(boolean dryRun) {
        SweepResult sweep = progress.result();
        return new RunReport(
                dryRun,
                deadline.isCancelled() ? StopReason.INTERRUPTED : failure.isPresent() ? StopReason.ERROR : stopReason,
                sweep,
                Webhooks.of(sweep.eligible() == null ? null : sweep.queued(), deliveries.counts(), backlog),
                id,
                failure,
                db.recovery().counts(),
                keepsCopies,
                settings.origin().scheduled());
    }
}
