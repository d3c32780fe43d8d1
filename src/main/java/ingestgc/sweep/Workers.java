package ingestgc.sweep;

import ingestgc.host.Ids;
import ingestgc.sweep.Batch.Busy;
import ingestgc.sweep.Batch.Committed;
import ingestgc.sweep.Batch.Refused;
import ingestgc.sweep.Batch.TooSlow;
import ingestgc.sweep.Tally.Negative;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Collects a page. Workers take different organizations, so they never meet on a counter. A first pass waits for no
 * lock, and a second comes back to the namespaces that were busy.
 */
final class Workers implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Workers.class);

    /** After so many waits in a row that timed out, an organization is waited for no more in this run. */
    private static final int PATIENCE = 4;

    /** A wait may hold a namespace, so the host gets a turn before the next. */
    private static final Duration BETWEEN_WAITS = Duration.ofMillis(200);

    /** It is whole if every job of the page was deleted, skipped or failed. */
    record Done(Tally tally, boolean isWhole, Optional<Throwable> error) {}

    private final Collector collector;
    private final Pace pace;
    private final Deadline deadline;
    private final Progress progress;
    private final ExecutorService threads;
    private final Map<String, Integer> timedOutWaits = new ConcurrentHashMap<>();
    private boolean rehearsed;

    Workers(Collector collector, Pace pace, int count, Deadline deadline, Progress progress) {
        this.collector = collector;
        this.pace = pace;
        this.deadline = deadline;
        this.progress = progress;
        this.threads = Executors.newFixedThreadPool(count);
    }

    Done collect(List<Candidate> page) {
        if (!rehearsed && !page.isEmpty()) {
            collector.rehearse();
            rehearsed = true;
        }
        Results results = new Results(new ConcurrentLinkedQueue<>(), new CompletableFuture<>());
        List<Deque<Batch>> organizations = byOrganization(page);
        inParallel(
                organizations,
                namespaces ->
                        IntStream.range(0, namespaces.size()).forEach(n -> collectNext(namespaces, false, results)));
        inParallel(organizations, namespaces -> secondPass(namespaces, results));
        Tally tally = Tally.sum(results.tallies());
        Optional<Throwable> error = Optional.ofNullable(results.error().getNow(null));
        return new Done(tally, tally.eligible() == page.size() && error.isEmpty(), error);
    }

    private record Results(Queue<Tally> tallies, CompletableFuture<Throwable> error) {}

    /** Each organization's namespaces, the largest organization first so that the workers finish together. */
    private static List<Deque<Batch>> byOrganization(List<Candidate> page) {
        Map<String, Batch> namespaces = new TreeMap<>();
        Map<String, Deque<Batch>> organizations = new LinkedHashMap<>();
        page.forEach(job -> namespaces
                .computeIfAbsent(job.namespace(), id -> new Batch(job.organization(), id, new ArrayList<>()))
                .jobs()
                .add(job.id()));
        namespaces
                .values()
                .forEach(batch -> organizations
                        .computeIfAbsent(batch.organization(), id -> new ArrayDeque<>())
                        .add(batch));
        return organizations.values().stream()
                .sorted(Comparator.comparingInt(batches ->
                        -batches.stream().mapToInt(batch -> batch.jobs().size()).sum()))
                .toList();
    }

    private void inParallel(List<Deque<Batch>> organizations, Consumer<Deque<Batch>> pass) {
        CompletableFuture.allOf(organizations.stream()
                        .filter(namespaces -> !namespaces.isEmpty())
                        .map(namespaces -> CompletableFuture.runAsync(() -> pass.accept(namespaces), threads))
                        .toArray(CompletableFuture<?>[]::new))
                .join();
    }

    private void secondPass(Deque<Batch> namespaces, Results results) {
        String organization = namespaces.element().organization();
        while (!namespaces.isEmpty()
                && timedOutWaits.getOrDefault(organization, 0) < PATIENCE
                && !results.error().isDone()
                && !deadline.isOver()) {
            if (!collectNext(namespaces, true, results)) {
                timedOutWaits.merge(organization, 1, Integer::sum);
                deadline.sleep(BETWEEN_WAITS);
            }
        }
        namespaces.forEach(batch -> results.tallies()
                .add(skipped(batch, batch.jobs().size(), "the host holds the namespace or its organization")));
    }

    /** Collects the first namespace of the queue in batches. If it is busy, its rest goes to the back: false. */
    private boolean collectNext(Deque<Batch> namespaces, boolean patient, Results results) {
        Batch rest = namespaces.remove();
        int half = Integer.MAX_VALUE;
        int slowSingles = 0;
        while (!rest.jobs().isEmpty() && !results.error().isDone()) {
            Batch batch = rest.first(Math.min(half, pace.batchSize()));
            Batch.Outcome outcome;
            try {
                if (!pace.admit(batch.jobs().size())) {
                    break;
                }
                outcome = collector.collect(batch, patient);
                pace.refund(batch.jobs().size() - (outcome instanceof Committed done ? done.deleted() : 0));
            } catch (RuntimeException e) {
                results.error().complete(e);
                results.tallies()
                        .add(
                                e instanceof LeaseLost
                                        ? Tally.NONE
                                        : failed(batch, e.getMessage() + "; no commit was confirmed"));
                break;
            }
            if (outcome instanceof Busy) {
                namespaces.add(rest);
                return false;
            } else if (outcome instanceof TooSlow && batch.jobs().size() > 1) {
                half = pace.halve(batch.jobs().size());
                continue;
            } else if (outcome instanceof TooSlow slow) {
                // One slow job must not starve those behind it, but trying each of many would hold the host's rows.
                batch = ++slowSingles < 2 ? batch : rest;
                results.tallies().add(failed(batch, slow.message()));
            } else if (outcome instanceof Refused refused) {
                results.tallies().add(failed(batch, refused.message()));
            } else if (outcome instanceof Committed committed) {
                results.tallies().add(committed(batch, committed));
                timedOutWaits.remove(batch.organization());
                pace.grow();
                half = Integer.MAX_VALUE;
            }
            progress.done().add(batch.jobs().size());
            rest = rest.without(batch);
        }
        return true;
    }

    private static Tally committed(Batch batch, Committed outcome) {
        int left = batch.jobs().size() - outcome.deleted();
        if (left > 0) {
            skipped(batch, left, "the host changed or holds them");
        }
        return new Tally(
                batch.jobs().size(),
                outcome.deleted(),
                left,
                0,
                outcome.queued(),
                Stream.of(
                                new Negative(Ids.NAMESPACE, batch.namespace(), outcome.namespaceTotal()),
                                new Negative(Ids.ORGANIZATION, batch.organization(), outcome.organizationTotal()))
                        .filter(counter -> counter.value() < 0)
                        .toList());
    }

    private static Tally skipped(Batch batch, int count, String why) {
        LOG.info("skipped {} jobs of namespace {}: {}", count, batch.namespace(), why);
        return Tally.of(0, count, 0, 0);
    }

    private static Tally failed(Batch batch, String why) {
        LOG.error("failed to collect {} jobs of namespace {}: {}", batch.jobs().size(), batch.namespace(), why);
        return Tally.of(0, 0, batch.jobs().size(), 0);
    }

    @Override
    public void close() {
        threads.shutdown();
    }
}
