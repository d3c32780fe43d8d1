package ingestgc.batch;

import static ingestgc.batch.SimulatedHost.namespace;
import static ingestgc.batch.SimulatedHost.organization;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.batch.BatchOutcome.Busy;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.SimulatedHost.Attempt;
import ingestgc.batch.SimulatedHost.Job;
import ingestgc.batch.SimulatedHost.Row;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The loop as plain Java. {@link SimulatedHost} checks every batch and every report of every run. */
class BatchLoopTest {
    private static final Duration USUAL = Duration.ofMinutes(24);
    private static final Duration PLENTY = Duration.ofDays(1);
    private static final int SEEDS = 1_000;

    private final SimulatedHost host = new SimulatedHost(new Random(1));

    /** One generated database, and the sizes of its run. */
    private record Case(SimulatedHost host, List<Candidate> scanned, int pageSize, int batchSize) {
        static Case of(long seed) {
            Random random = new Random(seed * 0x9E3779B97F4A7C15L);
            SimulatedHost host = new SimulatedHost(random);
            for (int o = random.nextInt(5); o >= 0; o--) {
                host.rows.put(organization("o" + o), someRow(random));
                int namespaces = pick(random, 1, 1, 2, 3, 12, 110);
                for (int n = 0; n < namespaces; n++) {
                    String namespace = "n" + o + "." + n;
                    boolean odd = random.nextInt(namespaces) == 0;
                    host.rows.put(namespace(namespace), odd ? someRow(random) : Row.FREE);
                    Job bad = pick(random, Job.values());
                    double share = odd ? pick(random, 0.0, 0.0, 0.01, 0.3, 1.0) : 0;
                    int count = 1 + random.nextInt(Math.max(1, pick(random, 3, 30, 300) / namespaces));
                    host.add("o" + o, namespace, count, job -> random.nextDouble() < share ? bad : Job.GOOD);
                }
            }
            List<Candidate> scanned = new ArrayList<>(host.jobs.keySet());
            Collections.shuffle(scanned, random);
            return new Case(host, scanned, pick(random, 40, 50_000), pick(random, 1, 7, 100, 1_000));
        }

        private static Row someRow(Random random) {
            return random.nextBoolean() ? Row.FREE : pick(random, Row.values());
        }

        @SafeVarargs
        private static <T> T pick(Random random, T... choices) {
            return choices[random.nextInt(choices.length)];
        }

        void sweep(Duration maxDuration) {
            host.sweep(scanned.stream().filter(host.jobs::containsKey).toList(), pageSize, batchSize, maxDuration);
        }

        /** One batch can queue for only one row, and has too little time for a slow job if it does. */
        boolean canBeDeleted(Candidate job) {
            List<Row> rows = job.owners().stream().map(host::row).toList();
            int saturated = Collections.frequency(rows, Row.SATURATED);
            return !rows.contains(Row.LOCKED) && saturated < 2 && host.jobs.get(job) == Job.GOOD;
        }

        /**
         * Where every batch must queue, slow jobs make it time out, which cannot be told from a row that is not to be
         * had.
         */
        Set<String> slowTenantsThatQueue() {
            Set<String> queuing = scanned.stream()
                    .filter(job -> job.owners().stream().anyMatch(owner -> host.row(owner) != Row.FREE))
                    .map(Candidate::organization)
                    .collect(toSet());
            queuing.retainAll(tenantsWith(job -> host.jobs.get(job) == Job.SLOW || host.jobs.get(job) == Job.HANGING));
            return queuing;
        }

        Set<String> tenantsWith(Predicate<Candidate> test) {
            return scanned.stream().filter(test).map(Candidate::organization).collect(toSet());
        }

        Set<String> troubledTenants() {
            return tenantsWith(job -> host.jobs.get(job) != Job.GOOD
                    || job.owners().stream().anyMatch(owner -> host.row(owner) != Row.FREE));
        }
    }

    private static void forAllSeeds(int first, Consumer<Case> check) {
        for (int seed = first; seed < first + SEEDS; seed++) {
            try {
                check.accept(Case.of(seed));
            } catch (AssertionError | RuntimeException e) {
                throw new AssertionError("seed " + seed + ": " + e, e);
            }
        }
    }

    private static long rolledBack(SimulatedHost host) {
        return host.attempts.stream()
                .filter(attempt -> !(attempt.outcome() instanceof Committed))
                .mapToLong(attempt -> attempt.batch().jobs().size())
                .sum();
    }

    private long queued() {
        return host.attempts.stream()
                .filter(attempt -> attempt.batch().awaitedOwner().isPresent())
                .count();
    }

    private List<Integer> sizes() {
        return host.attempts.stream()
                .map(attempt -> attempt.batch().jobs().size())
                .toList();
    }

    private Map<String, Long> reported() {
        return host.reports.values().stream().collect(groupingBy(how -> how, counting()));
    }

    @Test
    void givenTimeEveryJobThatCanBeDeletedIs() {
        forAllSeeds(0, one -> {
            Set<String> excused = one.slowTenantsThatQueue();
            Predicate<Candidate> owed = job -> !excused.contains(job.organization())
                    && (one.canBeDeleted(job) || (one.host.jobs.get(job) == Job.SLOW));
            int before;
            do {
                before = one.host.jobs.size() - one.host.rejections.size();
                one.sweep(PLENTY);
                assertThat(one.host.loop.ranOutOfTime()).isFalse();
            } while (one.host.jobs.size() - one.host.rejections.size() < before
                    && one.host.jobs.keySet().stream().anyMatch(owed));

            assertThat(one.host.jobs.keySet().stream().filter(owed)).isEmpty();
        });
    }

    @Test
    void oneRunIsEnoughWithoutSlowJobsAndItsWorkStaysInProportion() {
        forAllSeeds(SEEDS, one -> {
            one.host.jobs.replaceAll((job, kind) -> kind == Job.SLOW || kind == Job.HANGING ? Job.REJECTED : kind);
            int jobs = one.scanned.size();
            long namespaces =
                    one.scanned.stream().map(Candidate::namespace).distinct().count();
            Set<Candidate> owed = one.scanned.stream().filter(one::canBeDeleted).collect(toSet());

            one.sweep(PLENTY);

            assertThat(Collections.disjoint(one.host.jobs.keySet(), owed)).isTrue();
            assertThat((long) one.host.attempts.size()).isLessThanOrEqualTo(4L * jobs + 15 * namespaces);
            assertThat(rolledBack(one.host)).isLessThanOrEqualTo(25L * jobs);
        });
    }

    @Test
    void aTenantInTroubleDelaysNoOther() {
        forAllSeeds(2 * SEEDS, one -> {
            Set<String> troubled = one.troubledTenants();
            one.host.jobs.replaceAll((job, kind) -> kind == Job.REJECTED_AT_COMMIT ? Job.REJECTED : kind);
            Set<Candidate> healthy = one.scanned.stream()
                    .filter(job -> !troubled.contains(job.organization()))
                    .collect(toSet());

            one.sweep(PLENTY);

            // Until the last healthy job is gone, each troubled tenant has undone at most one batch, and none has
            // queued.
            int undone = 0;
            for (Iterator<Attempt> attempts = one.host.attempts.iterator(); !healthy.isEmpty(); ) {
                Attempt attempt = attempts.next();
                assertThat(attempt.batch().awaitedOwner()).isEmpty();
                if (attempt.outcome() instanceof Committed) {
                    attempt.batch().jobs().forEach(healthy::remove);
                } else {
                    undone++;
                }
            }
            assertThat(undone).isLessThanOrEqualTo(troubled.size());
        });
    }

    @Test
    void aRunThatALimitCutShortSaysSo() {
        forAllSeeds(3 * SEEDS, one -> {
            one.host.jobs.replaceAll((job, kind) -> kind == Job.SLOW || kind == Job.HANGING ? Job.GOOD : kind);

            one.sweep(Duration.ofMillis(1 + Math.floorMod(one.scanned.hashCode(), 3_000)));

            if (one.host.loop.stopReason().isEmpty() && !one.host.loop.ranOutOfTime()) {
                assertThat(one.host.jobs.keySet().stream().filter(one::canBeDeleted))
                        .isEmpty();
            }
        });
    }

    private void addNamespaces(int count, int jobsEach) {
        IntStream.range(0, count).forEach(n -> host.add("o", "n" + n, jobsEach, job -> Job.GOOD));
    }

    @ParameterizedTest
    @CsvSource({"1, 1000", "12, 1000", "3000, 1"})
    void anOrganizationWhoseRowIsWrittenAllTheTimeAdvancesWhateverItsShape(int namespaces, int jobsEach) {
        addNamespaces(namespaces, jobsEach);
        host.rows.put(organization("o"), Row.SATURATED);

        host.sweep(USUAL);

        assertThat(host.jobs).isEmpty();
        assertThat(queued()).isEqualTo(namespaces * jobsEach / TenantRetryState.MAX_JOBS_AFTER_WAIT);
        assertThat(rolledBack(host)).isLessThanOrEqualTo(3_000 + queued());
    }

    @Test
    void aRowThatIsBusyForAThirdOfTheTimeCostsLittle() {
        addNamespaces(50, 1_000);
        host.rows.put(organization("o"), Row.BUSY_AT_TIMES);

        host.sweep(USUAL);

        assertThat(host.jobs).isEmpty();
        assertThat(rolledBack(host)).isLessThan(50_000);
        assertThat(host.attempts).hasSizeLessThan(300);
    }

    @Test
    void afterOneWaitTheBatchesStopQueuingAndGrowBack() {
        addNamespaces(1, 3_000);
        List<String> batches = new ArrayList<>();
        BatchLoop loop = new BatchLoop(
                batch -> {
                    batches.add(batch.jobs().size() + (batch.awaitedOwner().isPresent() ? " queued" : ""));
                    return batches.size() <= 3 || batches.size() == 7
                            ? new Busy(Set.of(organization("o")))
                            : new Committed(
                                    Map.of(),
                                    List.of(),
                                    0,
                                    List.of(),
                                    Duration.ofMillis(batch.awaitedOwner().isPresent() ? 5_000 : 1));
                },
                host,
                1_000);

        loop.firstPass(List.copyOf(host.jobs.keySet()));
        loop.secondPass(new Deadline(USUAL, host));

        assertThat(String.join(", ", batches))
                .isEqualTo("1000, 1000, 1000, 50 queued, 1, 2, 4, 4, 8, 16, 32, 64, 128, 256, 512, 1000, 927");
    }

    @Test
    void aNamespaceThatIsLockedForGoodIsGivenUpOnOnceAndItsSiblingsGo() {
        addNamespaces(3, 100);
        host.rows.put(namespace("n1"), Row.LOCKED);
        List<Candidate> laterPage = List.of(new Candidate("late", "n1", "o", ""));

        host.sweep(USUAL);
        int batches = host.attempts.size();
        host.loop.firstPass(laterPage);

        assertThat(reported()).isEqualTo(Map.of("deleted", 200L, "skipped", 101L));
        assertThat(queued()).isEqualTo(TenantRetryState.MAX_FAILED_LOCK_WAITS);
        assertThat(host.attempts).hasSize(batches);
    }

    @Test
    void aFewGoodJobsAmongManyRejectedOnesGoInTheEndAndEachRunIsShort() {
        host.add("o", "n", 20_000, job -> job % 6_000 == 1_999 && job > 2_000 ? Job.GOOD : Job.REJECTED);

        for (int run = 1; host.rejections.size() < host.jobs.size(); run++) {
            int known = host.rejections.size();
            long began = host.nanoTime();

            host.sweep(USUAL);

            assertThat(host.rejections.size() - known)
                    .isGreaterThanOrEqualTo(Math.min(4_500, host.jobs.size() - known));
            assertThat(Duration.ofNanos(host.nanoTime() - began)).isLessThan(Duration.ofSeconds(61));
            assertThat(host.loop.ranOutOfTime()).isFalse();
            assertThat(run).isLessThanOrEqualTo(5);
        }
        assertThat(host.jobs).hasSize(19_997).doesNotContainValue(Job.GOOD);
    }

    @Test
    void jobsThatFailedEarlierTakeTurnsFromRunToRunWithinOneBudget() {
        IntStream.range(0, 8_000).forEach(n -> host.add("o" + n, "n" + n, 1, job -> Job.REJECTED));
        host.rejections.addAll(host.jobs.keySet());
        host.jobs.put(new Candidate("n7999-0", "n7999", "o7999", ""), Job.GOOD);

        host.sweep(USUAL);
        assertThat(reported()).containsOnlyKeys("blamed", "skipped");
        host.sweep(USUAL);

        assertThat(reported()).containsEntry("deleted", 1L);
    }

    @Test
    void aNamespaceWhoseJobsAllHangComesAfterItsSiblingsAndCostsLittleTime() {
        host.add("o", "hanging", 5_000, job -> Job.HANGING);
        addNamespaces(2, 500);

        host.sweep(USUAL);

        assertThat(reported()).containsEntry("deleted", 1_000L).containsOnlyKeys("deleted", "blamed", "skipped");
        assertThat(Duration.ofNanos(host.nanoTime())).isLessThan(Duration.ofSeconds(45));
    }

    @Test
    void slowJobsBehindASaturatedRowAreNeitherBlamedNorTriedForLong() {
        host.add("o", "n", 400, job -> job % 100 == 0 ? Job.SLOW : Job.GOOD);
        host.rows.put(organization("o"), Row.SATURATED);

        host.sweep(USUAL);

        assertThat(reported()).isEqualTo(Map.of("deleted", 396L, "skipped", 4L));
    }

    @Test
    void oneRejectedJobIsFoundByHalving() {
        host.add("o", "n", 16, job -> job == 9 ? Job.REJECTED : Job.GOOD);

        host.sweep(USUAL);

        assertThat(sizes()).containsExactly(16, 8, 8, 4, 2, 1, 1, 1, 1, 4);
    }

    @Test
    void theNamespacesThatABatchHadPassedBeforeItFailedAreNotUndoneAgain() {
        IntStream.range(0, 6).forEach(n -> host.add("o" + n, "n" + n, 1, job -> n % 3 == 2 ? Job.REJECTED : Job.GOOD));

        host.sweep(USUAL);

        assertThat(sizes()).containsExactly(6, 2, 3, 2, 1, 1);
    }

    @Test
    void aBatchShrinksWhenItIsSlowOrTimesOut() {
        host.add("a", "a", 100, job -> Job.HANGING);
        addNamespaces(1, 200);

        host.sweep(List.copyOf(host.jobs.keySet()), 100, 100, USUAL);

        assertThat(sizes()).startsWith(100, 12, 48);
    }

    @Test
    void theDeadlineOfTheSecondPassSkipsWhatIsLeftAndSaysSo() {
        addNamespaces(1, 5_000);
        host.rows.put(organization("o"), Row.SATURATED);

        host.sweep(Duration.ofSeconds(2));

        assertThat(host.loop.ranOutOfTime()).isTrue();
        assertThat(reported()).containsOnlyKeys("deleted", "skipped");
    }

    @Test
    void aStoppedFirstPassReturnsTheJobsThatItDidNotComeTo() {
        addNamespaces(1, 2_500);

        host.sweep(Duration.ofMillis(50));

        assertThat(host.loop.stopReason()).contains(StopReason.MAX_DURATION);
        assertThat(host.unreached).hasSize(500);
    }

    @Test
    void aBatchTakesAHundredSmallNamespaces() {
        addNamespaces(250, 1);

        host.sweep(USUAL);

        assertThat(sizes()).containsExactly(100, 100, 50);
    }

    @Test
    void queuedBatchesThatAllTimeOutCountTowardsGivingUp() {
        host.add("o", "n", 5_000, job -> Job.SLOW);
        host.rows.put(organization("o"), Row.SATURATED);

        host.sweep(USUAL);

        assertThat(reported()).isEqualTo(Map.of("skipped", 5_000L));
        assertThat(queued()).isEqualTo(TenantRetryState.MAX_FAILED_LOCK_WAITS);
    }

    @Test
    void noLaterBatchHasAJobOfANamespaceThatWasGivenUpOn() {
        addNamespaces(2, 100);
        host.rows.put(namespace("n0"), Row.LOCKED);
        List<Candidate> interleaved = host.jobs.keySet().stream()
                .sorted(Comparator.comparing(job -> job.id().substring(2)))
                .toList();

        host.sweep(interleaved, 20, 30, USUAL);

        assertThat(reported()).isEqualTo(Map.of("deleted", 100L, "skipped", 100L));
        assertThat(host.attempts.stream().filter(attempt -> attempt.outcome() instanceof Busy))
                .hasSize(TenantRetryState.TRIES_BEFORE_WAITING + TenantRetryState.MAX_FAILED_LOCK_WAITS);
    }

    @Test
    void jobsThatFailedEarlierAreSkippedIfThereIsNoTimeToTryThem() {
        addNamespaces(1, 5_000);
        host.add("other", "rejected", 3, job -> Job.REJECTED);
        host.rejections.addAll(host.jobs.keySet().stream().skip(5_000).toList());
        host.rows.put(organization("o"), Row.SATURATED);

        host.sweep(Duration.ofSeconds(2));

        assertThat(host.rejections).hasSize(3).map(host.reports::get).containsOnly("skipped");
    }

    @Test
    void aTenantWhoseJobsWereAbandonedStartsAfreshWithTheNextPage() {
        addNamespaces(1, 2);
        List<Candidate> jobs = List.copyOf(host.jobs.keySet());
        Iterator<BatchOutcome> outcomes = List.<BatchOutcome>of(
                        new Busy(Set.of(organization("o"))),
                        new Committed(Map.of(), List.of(), 0, List.of(), Duration.ZERO))
                .iterator();
        BatchLoop loop = new BatchLoop(batch -> outcomes.next(), host, 1_000);

        loop.firstPass(jobs.subList(0, 1));
        loop.abandon();
        loop.firstPass(jobs.subList(1, 2));

        assertThat(reported()).isEqualTo(Map.of("skipped", 1L, "deleted", 1L));
    }
}
