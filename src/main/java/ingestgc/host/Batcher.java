package ingestgc.host;

import ingestgc.db.DatabaseException;
import ingestgc.host.Attempts.Busy;
import ingestgc.host.Attempts.Committed;
import ingestgc.host.Attempts.Ending;
import ingestgc.host.Attempts.Refused;
import ingestgc.time.Durations;
import ingestgc.time.Stride;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Gets a batch through in spite of busy owners and bad jobs, by trying its parts on their own. Several threads may
 * share it, as long as no two work in one organization.
 */
public final class Batcher {
    /** So many waits in a row may fail before a namespace or organization is left alone for a while. */
    private static final int PATIENCE = 8;

    private static final Duration LEFT_ALONE = Duration.ofSeconds(30);

    /** How long a busy namespace's counters are held at a time. */
    private static final Duration SHORT_HOLD = Duration.ofMillis(25);

    /** Where splitting has freed some of a namespace's jobs, it goes on this many times longer. */
    private static final int PROMISING = 16;

    /** A job that used up its time weighs as much as several that were rejected at once. */
    private static final int SLOW_STRIKES = 4;

    public record Failed(List<Candidate> jobs, DatabaseException error) {}

    /** What became of a batch's jobs. If an error ended the work, those in {@code unconfirmed} were being tried. */
    public static final class Result {
        public final List<Committed> committed = new ArrayList<>();
        public final List<Candidate> busy = new ArrayList<>();
        public final List<Failed> failed = new ArrayList<>();
        public List<Candidate> unconfirmed = List.of();
        public Optional<Throwable> error = Optional.empty();
    }

    private final BiFunction<List<Candidate>, Approach, Ending> attempts;
    private final Set<String> suspects;
    private final Stride usual;
    private final int mostStrikes;
    private final Map<String, Boolean> splittingHelped = new ConcurrentHashMap<>();
    private final Map<String, Integer> strikes = new ConcurrentHashMap<>();
    private final Map<String, Long> leftAlone = new ConcurrentHashMap<>();

    /**
     * Starts with batches of the largest size.
     *
     * @param suspects jobs that failed before, which are tried after their neighbours
     * @param mostStrikes after so many of a namespace's jobs in a row failed on their own, its batches fail whole
     */
    public Batcher(
            BiFunction<List<Candidate>, Approach, Ending> attempts,
            int largest,
            Set<String> suspects,
            int mostStrikes) {
        this.attempts = attempts;
        this.suspects = suspects;
        this.mostStrikes = mostStrikes;
        this.usual = new Stride(1, largest, largest, Duration.ofMillis(500));
    }

    /** It follows how long the batches so far held their jobs. */
    public int nextSize() {
        return usual.size();
    }

    public Result run(List<Candidate> jobs) {
        Result result = new Result();
        try {
            Map<Boolean, List<Candidate>> busy = jobs.stream().collect(Collectors.partitioningBy(this::isLeftAlone));
            result.busy.addAll(Objects.requireNonNull(busy.get(true)));
            apply(Objects.requireNonNull(busy.get(false)), Approach.USUAL, true, result);
            result.unconfirmed = List.of();
        } catch (RuntimeException | Error e) {
            result.error = Optional.of(e);
        }
        return result;
    }

    private void apply(List<Candidate> jobs, Approach approach, boolean mayWait, Result result) {
        if (jobs.isEmpty()) {
            return;
        }
        Ending ending = attempt(jobs, approach, usual, result);
        if (ending instanceof Busy busy) {
            apply(
                    jobs.stream()
                            .filter(job -> !busy.namespaces().contains(job.namespace()))
                            .toList(),
                    approach,
                    mayWait,
                    result);
            for (String namespace : busy.namespaces()) {
                List<Candidate> own = jobs.stream()
                        .filter(job -> job.namespace().equals(namespace))
                        .toList();
                if (mayWait && !isLeftAlone(own.get(0))) {
                    waitFor(own, jobs.size(), busy.took(), result);
                } else {
                    result.busy.addAll(own);
                }
            }
        } else if (ending instanceof Refused refused) {
            isolate(jobs, approach, mayWait, refused, result);
        }
    }

    private void isolate(List<Candidate> jobs, Approach approach, boolean mayWait, Refused refused, Result result) {
        String namespace = jobs.get(0).namespace();
        boolean givenUp =
                strikes.getOrDefault(namespace, 0) / (splittingHelped.getOrDefault(namespace, false) ? PROMISING : 1)
                        >= mostStrikes;
        List<String> namespaces =
                jobs.stream().map(Candidate::namespace).distinct().toList();
        Predicate<Candidate> first;
        if (namespaces.size() > 1) {
            first = job -> namespaces.indexOf(job.namespace()) < namespaces.size() / 2;
        } else if (jobs.stream()
                        .map(job -> suspects.contains(job.id()))
                        .distinct()
                        .count()
                > 1) {
            first = job -> !suspects.contains(job.id());
        } else if (jobs.size() > 1 && !givenUp) {
            // At random, so that a row of bad neighbours does not pass for a namespace that rejects everything.
            List<Candidate> shuffled = new ArrayList<>(jobs);
            Collections.shuffle(shuffled);
            splittingHelped.putIfAbsent(namespace, false);
            first = Set.copyOf(shuffled.subList(0, jobs.size() / 2))::contains;
        } else if (refused.timedOut() && approach != Approach.SLOWLY && !givenUp) {
            apply(jobs, Approach.SLOWLY, mayWait, result);
            return;
        } else {
            strikes.merge(namespace, refused.timedOut() ? SLOW_STRIKES : 1, Integer::sum);
            result.failed.add(new Failed(jobs, refused.error()));
            return;
        }
        Approach next = refused.timedOut() ? Approach.HASTILY : Approach.USUAL;
        apply(jobs.stream().filter(first).toList(), next, mayWait, result);
        apply(jobs.stream().filter(first.negate()).toList(), next, mayWait, result);
    }

    /** Queues for the counters of one namespace, and then holds them for as few jobs at a time as the last try suggests. */
    private void waitFor(List<Candidate> jobs, int tried, Duration took, Result result) {
        Stride patient = new Stride(1, tried, tried, SHORT_HOLD);
        patient.took(tried, took);
        Approach approach = Approach.NAMESPACE_FIRST;
        List<Candidate> rest = jobs;
        for (int failures = 0; !rest.isEmpty() && failures < PATIENCE; ) {
            List<Candidate> few = rest.subList(0, Math.min(rest.size(), patient.size()));
            Ending ending = attempt(few, approach, patient, result);
            if (ending instanceof Busy busy) {
                failures++;
                if (!busy.namespaces().isEmpty()) {
                    approach = approach == Approach.NAMESPACE_FIRST
                            ? Approach.ORGANIZATION_FIRST
                            : Approach.NAMESPACE_FIRST;
                }
            } else if (!(ending instanceof Refused refused && refused.timedOut() && few.size() > 1)) {
                apply(ending instanceof Refused ? few : List.of(), Approach.USUAL, false, result);
                rest = rest.subList(few.size(), rest.size());
                failures = 0;
            }
        }
        // This last try also tells a locked table, which it rides out, from a locked row.
        int before = result.busy.size();
        apply(rest, Approach.USUAL, false, result);
        if (result.busy.size() > before) {
            Candidate job = jobs.get(0);
            leftAlone.put(
                    approach == Approach.NAMESPACE_FIRST ? job.namespace() : " " + job.organization(),
                    System.nanoTime());
        }
    }

    private boolean isLeftAlone(Candidate job) {
        return !leftAlone.isEmpty()
                && Stream.of(job.namespace(), " " + job.organization())
                        .map(leftAlone::get)
                        .anyMatch(
                                since -> since != null && Durations.since(since).compareTo(LEFT_ALONE) < 0);
    }

    private Ending attempt(List<Candidate> jobs, Approach approach, Stride stride, Result result) {
        result.unconfirmed = jobs;
        Ending ending = attempts.apply(jobs, approach);
        if (ending instanceof Committed committed) {
            result.committed.add(committed);
            for (String namespace : committed.moved().jobs().keySet()) {
                strikes.remove(namespace);
                splittingHelped.replace(namespace, true);
            }
            stride.took(jobs.size(), committed.moved().took());
        } else if (ending instanceof Refused refused && refused.timedOut()) {
            stride.timedOut(jobs.size());
        }
        return ending;
    }
}
