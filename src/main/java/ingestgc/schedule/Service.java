package ingestgc.schedule;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.GaveUpException;
import ingestgc.db.Pool;
import ingestgc.dispatch.Dispatcher;
import ingestgc.input.UsageException;
import ingestgc.metrics.Metrics;
import ingestgc.metrics.MetricsServer;
import ingestgc.metrics.Refresher;
import ingestgc.run.Failure;
import ingestgc.run.Preflight;
import ingestgc.run.Run;
import ingestgc.run.RunReport;
import ingestgc.run.RunSettings;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.time.Futures;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * {@code serve}: sweeps on a schedule and delivers all the time. Once it has started, it ends only for an Error, or when it
 * may no longer write.
 */
public final class Service {
    private static final Logger LOG = LoggerFactory.getLogger(Service.class);
    private static final Duration DELIVERY_RESTART_DELAY = Duration.ofSeconds(5);

    private static final Duration CHECK_INTERVAL = Duration.ofSeconds(5);

    private final Pool pool;
    private final RunSettings settings;
    private final Cancellation cancellation;
    private final Metrics metrics = new Metrics();
    private final Refresher gauges;
    private volatile boolean sweepFailed;
    private volatile boolean deliveryFailed;

    public Service(Pool pool, RunSettings settings, Cancellation cancellation) {
        this.pool = pool;
        this.settings = settings;
        this.cancellation = cancellation;
        this.gauges = new Refresher(() -> metrics.read(pool));
    }

    /** Returns after cancellation, when the run in progress has reported. */
    public void serve(Schedule schedule, InetSocketAddress listen, Supplier<Run> runs, Consumer<RunReport> reports) {
        try (Dispatcher dispatcher = new Dispatcher(settings.webhooks());
                MetricsServer server = new MetricsServer(
                        listen, () -> scrape(dispatcher), () -> healthProblem().or(dispatcher::handoverFailure))) {
            Database db = database();
            Preflight.requireMayWrite(db, settings);
            try {
                Preflight.run(db, settings, true);
            } catch (UsageException | DatabaseException refusal) {
                // A run stores the refusal, and sends what earlier ones owe.
                runs.get().refuse(refusal, dispatcher);
                throw refusal;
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
            runAll(trigger::run, this::endOnceWritingIsRefused, () -> {
                do {
                    deliver(dispatcher);
                } while (cancellation.sleep(DELIVERY_RESTART_DELAY));
            });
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

    /** An upgrade, a subscription or a new setting of the schedule's can come at any time. An outage is no refusal. */
    private void endOnceWritingIsRefused() {
        while (cancellation.sleep(CHECK_INTERVAL)) {
            try {
                Preflight.requireMayWrite(database(), settings);
            } catch (DatabaseException e) {
                if (e.kind() == ErrorKind.UNSUITABLE) {
                    throw e;
                }
            } catch (GaveUpException e) {
                LOG.debug("the database was not checked: {}", e.getMessage());
            }
        }
    }

    private void sweep(Run run, Consumer<RunReport> reports) {
        RunReport report = run.sweep(Optional.empty());
        metrics.add(report);
        sweepFailed = report.exitCode() != 0;
        reports.accept(report);
        if (report.error().filter(Failure::fatal).isPresent()) {
            throw new InternalError("a run ended in an Error, so this process cannot be trusted to go on");
        }
    }

    private void deliver(Dispatcher dispatcher) {
        Database db = database();
        metrics.follow(db.recovery());
        try {
            // Healthy again only when the database has answered.
            if (settings.webhooks().enabled()) {
                DatabaseIdentity.requireReal(db);
            }
            deliveryFailed = false;
            dispatcher.serve(db, Deadline.never(cancellation));
        } catch (RuntimeException e) {
            deliveryFailed = true;
            LOG.error("webhook delivery failed: {}", Failure.of(e).message());
        }
    }

    private Database database() {
        return settings.database(pool, Deadline.never(cancellation));
    }

    private String scrape(Dispatcher dispatcher) {
        gauges.refresh();
        metrics.handover(dispatcher.handoverFailure().isPresent());
        return metrics.text(dispatcher.counts(), true);
    }

    private Optional<String> healthProblem() {
        return sweepFailed
                ? Optional.of("the last sweep failed")
                : deliveryFailed ? Optional.of("webhook delivery is failing") : Optional.empty();
    }
}
