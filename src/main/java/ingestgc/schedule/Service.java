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
 * {@code serve}: sweeps on a schedule and delivers all the time. Each run reads the stored settings, and sending
 * follows them too. Once it has started, it ends only for an Error, or when it may no longer write. While its settings
 * are refused, it stays up and unhealthy, and neither deletes nor sends.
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

    /** The function gives its settings under the stored ones. */
    public Service(Pool pool, Function<StoredSettings, RunSettings> resolveSettings, Cancellation cancellation) {
        this.pool = pool;
        this.resolveSettings = resolveSettings;
        this.recoveryBudget = resolveSettings.apply(StoredSettings.NONE).recoveryBudget();
        this.cancellation = cancellation;
        this.gauges = new Refresher(() -> metrics.read(pool));
    }

    /** Returns after cancellation, when the run in progress has reported. */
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
                // Each run makes these checks too.
                Migrations.upgrade(db, false);
            } catch (UsageException | DatabaseException e) {
                // A run stores the refusal, and sends what earlier ones owe if its settings allow that.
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
            runAll(trigger::run, this::endOnceWritingIsRefused, this::deliverUntilCancelled);
        }
    }

    /**
     * Runs each on a thread of its own, and throws as soon as any does. It does not cancel the others, since that would
     * look like a signal.
     */
    private static void runAll(Runnable... tasks) {
        CompletableFuture<?>[] running =
                Stream.of(tasks).map(Futures::onNewThread).toArray(CompletableFuture<?>[]::new);
        Futures.join(CompletableFuture.anyOf(running));
        Futures.join(CompletableFuture.allOf(running));
    }

    /** An upgrade or a subscription can come at any time. An outage is no refusal. */
    private void endOnceWritingIsRefused() {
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
            throw new InternalError("a run ended in an Error, so this process cannot be trusted to go on");
        }
    }

    /** A dispatcher outlasts an outage, since it may have answers to store. Only other settings replace it. */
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
        refused.ifPresent(why -> LOG.error("nothing is deleted or sent until this is resolved: {}", why));
        boolean sending = refused.isEmpty() && dispatcher.settings().enabled();
        if (sending) {
            DatabaseIdentity.requireReal(db);
        }
        // Healthy again only when the database has answered.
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
