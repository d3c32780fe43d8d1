package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.rule.Eligibility;
import ingestgc.sweep.Batch.Busy;
import ingestgc.sweep.Batch.Collected;
import ingestgc.sweep.Batch.Failed;
import ingestgc.sweep.Batch.Outcome;
import ingestgc.sweep.Batch.TooSlow;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Collects the scan's pages. Workers take different organizations, so they never meet on a counter. A first pass
 * waits for no lock, and a second comes back to the namespaces that were busy.
 */
public final class Sweep implements Scan.Pages {
    /** After so many waits in a row that timed out, an organization is waited for no more in this run. */
    private static final int PATIENCE = 4;
    /** A wait may hold a namespace, so the host gets a turn before the next. */
    private static final Duration BETWEEN_WAITS = Duration.ofMillis(200);

    private final UUID run;
    private final SweepSettings settings;
    private final Deadline deadline;
    private final Tally tally;
    private final Collector collector;
    private final Pace pace;
    private final Cursor cursor;
    private final Scan scan;
    private final ExecutorService workers;
    private final Map<String, Integer> vainWaits = new ConcurrentHashMap<>();
    private final AtomicReference<@Nullable RuntimeException> fatal = new AtomicReference<>();
    private volatile boolean cutShort;

    public Sweep(Database db, UUID run, Eligibility rule, SweepSettings settings, Deadline deadline, Tally tally) {
        this.run = run;
        this.settings = settings;
        this.deadline = deadline;
        this.tally = tally;
        this.collector = new Collector(db, rule, run);
        this.pace = new Pace(db, settings, deadline);
        this.cursor = new Cursor(db, rule.selection());
        this.scan = new Scan(db, rule, cursor.read());
        this.workers = Executors.newFixedThreadPool(settings.workers());
    }

    /** The caller holds the lease. The tally is true even when this throws. */
    public Stop run() {
        try {
            return scan.circle(this, settings.maxJobs(), deadline);
        } finally {
            workers.shutdown();
        }
    }

    @Override
    public boolean take(List<Candidates> page) {
        tally.expect(Candidates.count(page));
        List<Deque<Batch>> organizations = byOrganization(page);
        inParallel(organizations, this::firstPass);
        inParallel(organizations, this::secondPass);
        RuntimeException error = fatal.get();
        if (error != null) {
            throw error;
        }
        return !cutShort;
    }

    @Override
    public long used() {
        return tally.counts().deleted();
    }

    @Override
    public void reached(String job) {
        cursor.move(job, run);
    }

    /** Each organization's namespaces, the largest organization first so that the workers finish together. */
    private static List<Deque<Batch>> byOrganization(List<Candidates> page) {
        Map<String, Batch> namespaces = new LinkedHashMap<>();
        Map<String, Deque<Batch>> organizations = new LinkedHashMap<>();
        for (Candidates group : page) {
            namespaces
                    .computeIfAbsent(group.namespace(), id -> new Batch(group.organization(), id, new ArrayList<>()))
                    .jobs()
                    .addAll(group.jobs());
        }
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
                        .map(namespaces -> CompletableFuture.runAsync(() -> pass.accept(namespaces), workers))
                        .toArray(CompletableFuture<?>[]::new))
                .join();
    }

    /** Leaves only the busy namespaces in the queue. */
    private void firstPass(Deque<Batch> namespaces) {
        for (int left = namespaces.size(); left > 0; left--) {
            collectNext(namespaces, false);
        }
    }

    private void secondPass(Deque<Batch> namespaces) {
        String organization = namespaces.element().organization();
        while (!namespaces.isEmpty() && vainWaits.getOrDefault(organization, 0) < PATIENCE) {
            if (fatal.get() != null || deadline.isOver()) {
                cutShort = true;
                break;
            }
            if (!collectNext(namespaces, true)) {
                vainWaits.merge(organization, 1, Integer::sum);
                deadline.sleep(BETWEEN_WAITS);
            }
        }
        namespaces.forEach(tally::stayedBusy);
    }

    /** Collects the first namespace of the queue in batches. If it is busy, its rest goes to the back: false. */
    private boolean collectNext(Deque<Batch> namespaces, boolean patient) {
        Batch rest = namespaces.remove();
        int half = Integer.MAX_VALUE;
        int slowSingles = 0;
        while (!rest.jobs().isEmpty()) {
            Batch batch = rest.first(Math.min(half, pace.batchSize()));
            Outcome outcome = attempt(batch, patient);
            if (outcome == null) {
                cutShort = true;
                return true;
            } else if (outcome instanceof Busy) {
                namespaces.add(rest);
                return false;
            } else if (outcome instanceof TooSlow && batch.jobs().size() > 1) {
                half = pace.halve(batch.jobs().size());
                continue;
            } else if (outcome instanceof TooSlow slow) {
                // One slow job must not starve those behind it, but trying each of many would hold the host's rows.
                batch = ++slowSingles < 2 ? batch : rest;
                tally.failed(batch, slow.message());
            } else if (outcome instanceof Failed failed) {
                tally.failed(batch, failed.message());
            } else if (outcome instanceof Collected collected) {
                tally.collected(batch, collected);
                vainWaits.remove(batch.organization());
                pace.grow();
                half = Integer.MAX_VALUE;
            }
            rest = rest.without(batch);
        }
        return true;
    }

    /** Null once the run must end. */
    private @Nullable Outcome attempt(Batch batch, boolean patient) {
        try {
            if (fatal.get() != null || !pace.admit(batch.jobs().size())) {
                return null;
            }
            Outcome outcome = collector.collect(batch, patient);
            pace.refund(batch.jobs().size() - (outcome instanceof Collected collected ? collected.deleted() : 0));
            return outcome;
        } catch (LeaseLost e) {
            fatal.compareAndSet(null, e);
            return null;
        } catch (RuntimeException e) {
            fatal.compareAndSet(null, e);
            return new Failed(e.getMessage() + "; no commit was confirmed");
        }
    }
}
