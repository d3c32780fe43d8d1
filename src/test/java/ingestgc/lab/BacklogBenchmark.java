package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** The benchmark's cases on 200,000 jobs of which half are garbage. */
final class BacklogBenchmark {
    private static final String SWEEP = "Backlog: `sweepMillis`";

    private static final String WHOLE = "Backlog: the whole process, ms";

    private static final String LARGE = "Backlog: the cron's algorithm with pages of 50,000, ms";

    private final Bench bench;
    private final Figures figures;
    private HostDb template;

    BacklogBenchmark(Bench bench) {
        this.bench = bench;
        this.figures = bench.figures();
    }

    void backlog() {
        String copying = "Backlog: one statement that keeps copies, ms";
        String two = "Backlog, two workers: `sweepMillis`";
        try (Receiver receiver = new Receiver()) {
            for (int run = 0; run < Bench.RUNS; run++) {
                time(copying, db -> db.sql(Rivals.FLOOR_WITH_COPIES));
                timeSweep(Bench.ours(), WHOLE, SWEEP, "");
                timeSweep(Bench.ours(), "Backlog, two workers: the whole process, ms", two, "--workers=2");
                Bench.earlier()
                        .ifPresent(earlier -> timeSweep(
                                earlier,
                                "Backlog, earlier release: the whole process, ms",
                                "Backlog, earlier release: `sweepMillis`",
                                ""));
                time(LARGE, db -> Bench.rival(db, "50000"));
                Bench.collect(template(), db -> {
                    Bench.endpointInEachOrganization(db, receiver.url("/"));
                    figures.add(
                            "Backlog, an endpoint in each organization: `sweepMillis`", Bench.sweepOnly(db, db.url()));
                });
            }
        }
        figures.atMost("Backlog: `sweepMillis` ÷ the statement that keeps copies", figures.ratio(SWEEP, copying), 2.4);
        figures.atMost("The same with two workers", figures.ratio(two, copying), 1.75);
    }

    void cron() {
        time("Backlog: the cron's algorithm, ms", db -> Bench.rival(db, "100"));
    }

    private void time(String name, Consumer<HostDb> contender) {
        Bench.collect(template(), db -> figures.add(name, Bench.millis(() -> contender.accept(db))));
    }

    private void timeSweep(List<String> program, String whole, String sweep, String flags) {
        Bench.collect(template(), db -> {
            figures.add(
                    whole,
                    Bench.millis(() -> Bench.start(program, db.url(), "sweep " + flags)
                            .await(600)
                            .ok()));
            figures.add(sweep, (double) db.number("select sweep_millis from ingest_gc.run"));
        });
    }

    void traffic() {
        String p99 = "Traffic: the host's p99 beside %s, ms";
        String longest = "Traffic: the longest lock on a counter by %s, ms";
        Map<String, List<String>> programs = new TreeMap<>(Map.of("ingest-gc", Bench.ours()));
        Bench.earlier().ifPresent(earlier -> programs.put("the earlier release", earlier));
        for (int run = 0; run < Bench.RUNS; run++) {
            programs.forEach((name, program) -> Bench.collect(template(), db -> {
                beside(db, "alone", () -> Programs.pause(1_500));
                try (Receiver receiver = new Receiver();
                        HostDb watcher = new HostDb(db.server, db.name)) {
                    Bench.endpointInEachOrganization(db, receiver.url("/"));
                    Runnable sweep = () -> Bench.sweepOnly(program, watcher, db.url());
                    figures.add(
                            longest.formatted(name), Bench.longestHold(db, () -> beside(db, "beside " + name, sweep)));
                }
            }));
            Bench.collect(template(), db -> beside(db, "beside large pages", () -> Bench.rival(db, "50000")));
        }
        figures.atMost(
                "Traffic: the longest lock on a counter, ms", figures.median(longest.formatted("ingest-gc")), 10);
        Bench.earlier()
                .ifPresent(earlier -> figures.atMost(
                        "Traffic: the host's p99 ÷ that beside the earlier release",
                        figures.ratio(p99.formatted("ingest-gc"), p99.formatted("the earlier release")),
                        0.5));
    }

    /** The host creates running jobs where the garbage is, 5 ms apart, while the work goes on. An error is fatal. */
    void beside(HostDb db, String label, Runnable work) {
        List<String> namespaces = db.sql("select id from namespace order by substr(slug, 2)::int");
        Random random = new Random(1);
        List<Double> took = new ArrayList<>();
        CompletableFuture<Void> working = CompletableFuture.runAsync(work);
        while (!working.isDone()) {
            String namespace = namespaces.get((int) (namespaces.size() * Math.pow(random.nextDouble(), 3)));
            String sql = Traffic.create(label.replace("'", "") + took.size(), namespace)
                    .replace("COMPLETED", "QUEUED");
            took.add(Bench.millis(() -> db.sql(sql)));
            Programs.pause(5);
        }
        working.join();
        figures.add("Traffic: the host's p99 " + label + ", ms", Figures.percentile(took, 99));
    }

    void tenfold() {
        HostDb table = bench.workload(2_000_000, 1_000, 500);
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            Map.of("Once", template(), "Ten times", table)
                    .forEach((size, source) -> Bench.collect(source, db -> {
                        figures.add(size + " the backlog: dry run's `sweepMillis`", Bench.preview(db));
                        Jar jar = Bench.start(db.url(), "sweep --json");
                        figures.add(size + " the backlog: peak resident MB", jar.peakMemory());
                        figures.add(size + " the backlog: `sweepMillis`", (double)
                                jar.await(600).ok().number("sweepMillis"));
                        if (size.equals("Ten times")) {
                            figures.add(
                                    "`history --csv` of a million jobs, ms",
                                    Bench.millis(() -> assertThat(Bench.run(db.url(), "history --csv")
                                                    .out()
                                                    .lines()
                                                    .count())
                                            .isEqualTo(1 + db.count(HostDb.COPIES))));
                        }
                    }));
        }
        table.drop();
        for (String kind : List.of("`sweepMillis`", "dry run's `sweepMillis`")) {
            figures.atMost(
                    "Ten times the backlog: " + kind + " ÷ the backlog's",
                    figures.ratio("Ten times the backlog: " + kind, "Once the backlog: " + kind),
                    12);
        }
    }

    HostDb template() {
        if (template == null) {
            template = bench.workload(200_000, 1_000, 500);
        }
        return template;
    }

    /** The usual backlog's `sweepMillis` for each job, for the cases that are compared with it. */
    double millisPerJob() {
        String name = "Backlog, beside the other shapes: `sweepMillis` for 1,000 jobs";
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            Bench.collect(template(), db -> figures.add(name, 1_000 * Bench.sweepPerJob(db)));
        }
        return figures.median(name) / 1_000;
    }
}
