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

/**
 * A single run of the garbage collector, from the safety checks to the report. The run's time limit starts when this
 * object is created. Errors during the run are returned in the {@link RunReport} instead of being thrown.
 */
public final class Run {
    private static final Logger LOG = LoggerFactory.getLogger(Run.class);

    /**
     * The fraction of {@code max-duration} available for collecting jobs. The rest is reserved for maintenance and for
     * sending webhooks.
     */
    private static final double COLLECTING_SHARE = 0.8;

    /**
     * The fraction of a run's remaining time that maintenance may use. Maintenance starts after the run has finished
     * deleting jobs.
     */
    private static final double MAINTENANCE_SHARE = 0.25;

    /**
     * Callbacks that record a run in the audit trail. {@code begin} is called when the run starts to write, and
     * {@code finish} is called with a summary when the run ends.
     */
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

    // The state of the run so far. The report is built from these fields.
    private final SweepProgress progress = new SweepProgress();
    private RunSettings settings;
    private Optional<StoredSettings> stored = Optional.empty();
    private StopReason stopReason = StopReason.ERROR;
    private boolean keepsCopies;
    private final DeliveryLog deliveries = new DeliveryLog();
    private Optional<WebhookBacklog> backlog = Optional.empty();
    private Optional<Failure> failure = Optional.empty();

    /**
     * Creates a run without accessing the database.
     *
     * @param resolveSettings computes the run's settings from the stored settings. The run stops if the stored settings
     *     change after it has read them.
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

    /** Returns the stored settings that this run read, or empty if the run has not read them. */
    public Optional<StoredSettings> stored() {
        return stored;
    }

    public RunSettings settings() {
        return settings;
    }

    /**
     * Returns the log of this run's webhook deliveries. ingest-gc can send a webhook itself, or hand the webhook over
     * to Agentset for sending. The log also records a failed handover.
     */
    public DeliveryLog deliveries() {
        return deliveries;
    }

    /**
     * Performs the run: deletes the eligible jobs, erases expired records, and sends the webhooks that are due.
     *
     * <p>Earlier runs may have left records to erase and webhooks to send. The last two steps therefore take place even
     * if deleting fails or a safety check forbids deleting. There are two exceptions:
     *
     * <ul>
     *   <li>After a usage error, such as an invalid setting, the run records its failure and does nothing else.
     *   <li>If ingest-gc must not write to the database, the run does nothing and is not recorded. An example is a
     *       logical replication subscriber.
     * </ul>
     */
    public RunReport sweep() {
        return run(this::collect, true);
    }

    /**
     * Collects jobs and performs maintenance like {@link #sweep}, but sends no webhooks. This is for {@code serve},
     * which sends webhooks continuously and independently of its runs.
     */
    public RunReport sweepWithoutSending() {
        return run(this::collect, false);
    }

    /**
     * Records a failed start-up check of the {@code serve} command as a failed run. The run deletes no jobs. Where
     * possible, it still performs maintenance and sends the webhooks that earlier runs queued.
     *
     * @param refusal the exception from the failed check. It is returned as the error in the report, not thrown.
     */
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

    /**
     * Performs a dry run, which counts the jobs that a real run would delete and the webhooks that it would queue,
     * without writing to the database.
     */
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
                attempt(() -> commits.confirm().ifPresent(progress::requireConfirmed));
            }
            failIfDocumentsAreMissing();
            logWarnings();
            // Store the result before releasing the lease. An unfinished run that does not hold the lease is shown as
            // crashed.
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
     * Records a failed or refused run in the database, if possible. Returns false if the login was refused, or if the
     * ingest_gc schema is missing or cannot be accessed or upgraded.
     */
    private boolean tryToStoreFailedRun(Throwable error) {
        try {
            db.clearCachedFacts();
            boolean loginRefused =
                    error instanceof DatabaseException database && database.kind() == ErrorKind.LOGIN_REFUSED;
            if (loginRefused || !Grants.missingSchemaPrivileges(db, true).isEmpty() || !Migrations.upgrade(db, false)) {
                return false;
            }
        } catch (DatabaseException e) {
            return false;
        }
        audit.begin().accept(db);
        store();
        return true;
    }

    /**
     * Records the run's result in the database, and also its start if that is not yet recorded. Both are written in one
     * transaction. Otherwise a run that does not hold the lease would briefly have a start but no result, and
     * {@code status} would show it as crashed.
     */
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
            case MAX_DURATION -> LOG.warn("reached max-duration before all jobs were processed");
            case PAUSED ->
                LOG.warn("collecting and sending are paused: `ingest-gc status` shows who paused them,"
                        + " and `ingest-gc resume` ends the pause");
            default -> {}
        }
        for (NegativeCounter counter : result.negativeCounters()) {
            LOG.warn(
                    "totalIngestJobs of {} {} is negative ({}), so it was already wrong: see `ingest-gc reconcile`",
                    counter.kind().label(),
                    counter.id(),
                    counter.value());
        }
        result.missing().warning().ifPresent(LOG::warn);
    }

    /**
     * Runs one part of the run, and returns the exception that it threw, if any. A {@link Pause.PausedException} marks
     * the run as paused. Any other exception fails the run.
     */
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

    /**
     * Records a failure of the run. Only the first failure appears in the report. A later failure is logged if its
     * message is different.
     */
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
