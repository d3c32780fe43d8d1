package ingestgc.schedule;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Pool;
import ingestgc.input.UsageException;
import ingestgc.metrics.Metrics;
import ingestgc.metrics.MetricsServer;
import ingestgc.run.Failure;
import ingestgc.run.Preflight;
import ingestgc.run.Run;
import ingestgc.run.RunReport;
import ingestgc.run.RunSettings;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.time.Futures;
import ingestgc.webhook.Dispatcher;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** {@code serve}: sweeps on a schedule and delivers all the time. Once it has started, only an Error ends it. */
public final class Service {
    private static final Logger LOG = LoggerFactory.getLogger(Service.class);
    private static final Duration DELIVERY_RESTART_DELAY = Duration.ofSeconds(5);

    private final Pool pool;
    private final RunSettings settings;
    private final Cancellation cancellation;
    private final Metrics metrics = new Metrics();
    private volatile boolean sweepFailed;
    private volatile boolean deliveryFailed;

    public Service(Pool pool, RunSettings settings, Cancellation cancellation) {
        this.pool = pool;
        this.settings = settings;
        this.cancellation = cancellation;
    }

    /** Returns after cancellation, when the run in progress has reported. */
    public void serve(Schedule schedule, InetSocketAddress listen, Supplier<Run> runs, Consumer<RunReport> reports) {
        try (Dispatcher dispatcher = new Dispatcher(settings.webhooks());
                MetricsServer server = new MetricsServer(
                        listen, () -> scrape(dispatcher), () -> healthProblem().or(dispatcher::handoverFailure))) {
            Database db = database();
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
            runBoth(trigger::run, () -> {
                do {
                    deliver(dispatcher);
                } while (cancellation.sleep(DELIVERY_RESTART_DELAY));
            });
        }
    }

    /**
     * Runs both on threads of their own, and throws as soon as either does. It does not cancel the other, since that
     * would look like a signal.
     */
    private static void runBoth(Runnable first, Runnable second) {
        Executor ownThread = work -> new Thread(work).start();
        CompletableFuture<Void> one = CompletableFuture.runAsync(first, ownThread);
        CompletableFuture<Void> other = CompletableFuture.runAsync(second, ownThread);
        Futures.join(CompletableFuture.anyOf(one, other));
        Futures.join(CompletableFuture.allOf(one, other));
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

    /** One at a time, so that scrapes take at most one connection. */
    private synchronized String scrape(Dispatcher dispatcher) {
        metrics.read(pool);
        metrics.handover(dispatcher.handoverFailure().isPresent());
        return metrics.text(dispatcher.counts(), true);
    }

    private Optional<String> healthProblem() {
        return sweepFailed
                ? Optional.of("the last sweep failed")
                : deliveryFailed ? Optional.of("webhook delivery is failing") : Optional.empty();
    }
}
