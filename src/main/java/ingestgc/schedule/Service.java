package ingestgc.schedule;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.GaveUpException;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.dispatch.DeliveryLog;
import ingestgc.dispatch.Dispatcher;
import ingestgc.hold.Pause;
import ingestgc.input.UsageException;
import ingestgc.metrics.Metrics;
import ingestgc.metrics.MetricsServer;
import ingestgc.metrics.Refresher;
import ingestgc.run.Failure;
import ingestgc.run.Preflight;
import ingestgc.run.Run;
import ingestgc.run.RunReport;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.Migrations;
import ingestgc.schema.Replication;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.time.Futures;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Implements the {@code serve} command, which starts sweeps on a schedule and delivers webhooks continuously. Changes
 * to the settings stored in the database take effect without a restart.
 *
 * <p>After start-up, the service stops only on cancellation, on an {@link Error}, or if it may no longer write to the
 * database. If its own settings become unusable, for example because they conflict with the stored settings, it keeps
 * running but reports itself unhealthy, deletes no jobs and sends no webhooks.
 */
public final class Service {
    private static final Logger LOG = LoggerFactory.getLogger(Service.class);
    private static final Duration DELIVERY_RESTART_DELAY = Duration.ofSeconds(5);

    private static final Duration CHECK_INTERVAL = Duration.ofSeconds(5);

    private final Pool pool;
    private final Function<StoredSettings, RunSettings> resolveSettings;
    private final Duration recoveryBudget;
    private final DeliveryLog deliveries = new DeliveryLog();
    private final Cancellation cancellation;
    private final Metrics metrics = new Metrics();
    private final Refresher gauges;
    private volatile boolean sweepFailed;
    private volatile boolean deliveryFailed;

    private volatile Optional<String> refusal = Optional.empty();

    /**
     * Creates the service.
     *
     * @param resolveSettings a function that combines the current stored settings with this process's own settings
     */
    public Service(Pool pool, Function<StoredSettings, RunSettings> resolveSettings, Cancellation cancellation) {
        this.pool = pool;
        this.resolveSettings = resolveSettings;
        this.recoveryBudget = resolveSettings.apply(StoredSettings.NONE).recoveryBudget();
        this.cancellation = cancellation;
        this.gauges = new Refresher(() -> metrics.read(pool));
    }

    /**
     * Runs the service until it is cancelled. If a sweep is in progress at that time, this method waits for it to
     * finish and passes its report to {@code reports} before returning.
     */
    public void serve(
            Schedule schedule, InetSocketAddress listen, Supplier<Run> runs, BiConsumer<Run, RunReport> reports) {
        try (MetricsServer server = new MetricsServer(listen, this::scrape, this::healthProblem)) {
            Database db = database();
            Replication.refuseOnSubscriber(db);
            RunSettings settings = resolveSettings.apply(StoredSettings.read(db));
            try {
                settings.requireAccepted();
                Preflight.run(Pause.yielding(db), settings, true);
            } catch (Pause.PausedException e) {
                // An operator has paused ingest-gc. The start-up checks can be skipped, because every run repeats them.
                Migrations.upgrade(db, false);
            } catch (UsageException | DatabaseException e) {
                // Record the failed start-up check as a failed run. That run also sends the webhooks that earlier runs
                // queued, if its settings allow sending.
                runs.get().refuse(e);
                throw e;
            }
            if (cancellation.isCancelled()) {
                return;
            }
            metrics.add(db.recovery().counts());
            metrics.read(pool);
            LOG.info(
                    "listening on {}; the first sweep is at {}",
                    server.address(),
                    schedule.next(Instant.now()).orElse(null));
            SweepTrigger trigger =
                    new SweepTrigger(schedule, () -> sweep(runs.get(), reports), InstantSource.system(), cancellation);
            runAll(trigger::run, this::monitorWriteAccess, this::deliverUntilCancelled);
        }
    }

    /**
     * Runs each task on its own thread and waits for all of them to finish. If the first task to finish fails, its
     * exception is thrown immediately. The other tasks are then left running, because cancelling them would make the
     * process act as if it had received a shutdown signal such as SIGTERM.
     */
    private static void runAll(Runnable... tasks) {
        CompletableFuture<?>[] running =
                Stream.of(tasks).map(Futures::onNewThread).toArray(CompletableFuture<?>[]::new);
        Futures.join(CompletableFuture.anyOf(running));
        Futures.join(CompletableFuture.allOf(running));
    }

    /**
     * Periodically checks that this process may still write to the database, and throws if it may not. Writing becomes
     * unsafe if a newer release upgrades the ingest_gc schema, or if the database becomes a logical replication
     * subscriber. A database outage does not fail the check.
     */
    private void monitorWriteAccess() {
        while (cancellation.sleep(CHECK_INTERVAL)) {
            try {
                Preflight.requireMayWrite(database());
            } catch (DatabaseException e) {
                if (e.kind() == ErrorKind.UNSUITABLE) {
                    throw e;
                }
            } catch (GaveUpException e) {
                LOG.debug("the database was not checked: {}", e.getMessage());
            }
        }
    }

    private void sweep(Run run, BiConsumer<Run, RunReport> reports) {
        RunReport report = run.sweepWithoutSending();
        metrics.add(report);
        sweepFailed = report.exitCode() != 0;
        reports.accept(run, report);
        if (report.error().filter(Failure::fatal).isPresent()) {
            throw new InternalError("a run failed with a fatal JVM error, so this process cannot safely continue");
        }
    }

    /**
     * Delivers webhooks until the service is cancelled, restarting delivery after each failure. The {@link Dispatcher}
     * is replaced only when the webhook settings change. It is kept during a database outage, because it may hold HTTP
     * responses that it has not yet recorded in the database.
     */
    private void deliverUntilCancelled() {
        Dispatcher dispatcher = null;
        try {
            while (!cancellation.isCancelled()) {
                Database db = database();
                metrics.follow(db.recovery());
                try {
                    StoredSettings stored = StoredSettings.read(db);
                    RunSettings settings = resolveSettings.apply(stored);
                    if (dispatcher == null || !dispatcher.settings().equals(settings.webhooks())) {
                        Optional.ofNullable(dispatcher).ifPresent(Dispatcher::close);
                        deliveries.clearHandoverFailure();
                        dispatcher = new Dispatcher(settings.webhooks(), deliveries);
                    }
                    deliverUntilChanged(db, dispatcher, stored, settings.refusal());
                } catch (RuntimeException e) {
                    deliveryFailed = true;
                    LOG.error("webhook delivery failed: {}", Failure.of(e).message());
                    cancellation.sleep(DELIVERY_RESTART_DELAY);
                }
            }
        } finally {
            Optional.ofNullable(dispatcher).ifPresent(Dispatcher::close);
        }
    }

    private void deliverUntilChanged(
            Database db, Dispatcher dispatcher, StoredSettings stored, Optional<String> refused) {
        refusal = refused;
        refused.ifPresent(
                why -> LOG.error("no jobs will be deleted and no webhooks sent until this is resolved: {}", why));
        boolean sending = refused.isEmpty() && dispatcher.settings().enabled();
        if (sending) {
            DatabaseIdentity.requireReal(db);
        }
        // Report webhook delivery as healthy again only now that a database query has succeeded.
        deliveryFailed = false;
        if (sending) {
            dispatcher.serve(db, Deadline.never(cancellation), stored.isCurrent());
        } else {
            while (cancellation.sleep(CHECK_INTERVAL) && !stored.haveChanged(db)) {}
        }
    }

    private Database database() {
        return new Database(pool, new Recovery(recoveryBudget, Deadline.never(cancellation)));
    }

    private String scrape() {
        gauges.refresh();
        metrics.handover(deliveries.handoverFailure().isPresent());
        return metrics.text(deliveries.counts(), true);
    }

    private Optional<String> healthProblem() {
        if (refusal.isPresent()) {
            return Optional.of("its settings are refused: see the log");
        } else if (sweepFailed) {
            return Optional.of("the last sweep failed");
        }
        return deliveryFailed ? Optional.of("webhook delivery is failing") : deliveries.handoverFailure();
    }
}
