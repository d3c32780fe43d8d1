package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.lab.Proxy.Trace;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** The benchmark's cases on 200,000 jobs of which half are garbage. */
final class BacklogBenchmark {
    private static final String SWEEP = "Backlog: `sweepMillis`";

    private static final String FLOOR = "Backlog: the floor, ms";
    private static final String WHOLE = "Backlog: the whole process, ms";
    private static final String BARE = "Backlog, `undo-window 0`: the whole process, ms";
    private static final String LARGE = "Backlog: the cron's algorithm with pages of 50,000, ms";

    private final Bench bench;
    private final Figures figures;
    private HostDb template;

    BacklogBenchmark(Bench bench) {
        this.bench = bench;
        this.figures = bench.figures();
    }

    void backlog() {

        String copying = "Backlog: the floor that keeps copies, ms";

        String bareSweep = "Backlog, `undo-window 0`: `sweepMillis`";
        String hooked = "Backlog, an endpoint in each organization: `sweepMillis`";

        try (Receiver receiver = new Receiver()) {
            for (int run = 0; run < Bench.RUNS; run++) {
                time(FLOOR, db -> db.sql(Rivals.FLOOR));
                time(copying, db -> db.sql(Rivals.FLOOR_WITH_COPIES));
                timeSweep(WHOLE, SWEEP, "");
                timeSweep(BARE, bareSweep, "--undo-window=0");
                time(LARGE, db -> Bench.rival(db, "50000"));
                Bench.collect(template(), db -> {
                    Bench.endpointInEachOrganization(db, receiver.url("/"));
                    figures.add(hooked, Bench.sweepOnly(db, db.url()));
                });
            }
        }
        figures.atMost("Backlog: `sweepMillis` ÷ the floor that keeps copies", figures.ratio(SWEEP, copying), 1.6);
        figures.atMost("Backlog, `undo-window 0`: `sweepMillis` ÷ the floor", figures.ratio(bareSweep, FLOOR), 3.5);

        figures.atMost("Backlog: `sweepMillis` with endpoints ÷ without", figures.ratio(hooked, SWEEP), 1.3);
    }

    /** It compares with the figures of {@link #backlog}, which must have run. */
    void cron() {
        String baseline = "Backlog: the cron's algorithm, ms";
        for (int run = 0; run < Math.min(2, Bench.RUNS); run++) {
            time(baseline, db -> Bench.rival(db, "100"));
        }
        figures.atLeast(
                "Backlog, `undo-window 0`: the cron's algorithm ÷ the whole process",
                figures.ratio(baseline, BARE),
                15);
        String chart = figures.chart(
                "Collecting half of 200,000 jobs, start to exit (medians; shorter is better)",
                List.of(
                        Map.entry("The cron's algorithm (unsafe)", baseline),
                        Map.entry("The same, large pages (unsafe)", LARGE),
                        Map.entry("ingest-gc", WHOLE),
                        Map.entry("ingest-gc without undo", BARE),
                        Map.entry("One statement (unsafe)", FLOOR)));
        Programs.unchecked(() -> Files.writeString(Path.of("docs/performance.svg"), chart));
    }

    private void time(String name, Consumer<HostDb> contender) {
        Bench.collect(template(), db -> figures.add(name, Bench.millis(() -> contender.accept(db))));
    }

    private void timeSweep(String whole, String sweep, String flags) {
        Bench.collect(template(), db -> {
            figures.add(whole, Bench.millis(() -> Bench.run(db.url(), "sweep " + flags)));
            figures.add(sweep, (double) db.number("select sweep_millis from ingest_gc.run"));
        });
    }

    void delay() {
        String trips = "2 ms delay: most round trips of a deleting transaction";
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            Bench.collect(template(), db -> figures.add("No delay: `sweepMillis`", Bench.sweep(db.url(), "")));
            Bench.collect(template(), db -> {
                try (Proxy proxy = new Proxy(bench.server()).delay(Duration.ofMillis(2))) {
                    figures.add("2 ms delay: `sweepMillis`", Bench.sweep(db.url(proxy.port()), ""));
                    figures.add(
                            trips,
                            proxy.traces().stream()
                                    .filter(Trace::deleted)
                                    .mapToInt(Trace::roundTrips)
                                    .max()
                                    .orElseThrow());
                }
            });
        }
        figures.atMost("2 ms delay: round trips of a transaction", figures.worst(trips), 1);
        figures.atMost(
                "2 ms delay: time ÷ the time without",
                figures.ratio("2 ms delay: `sweepMillis`", "No delay: `sweepMillis`"),
                2.5);
    }

    void traffic() {
        String longest = "Traffic: our longest hold of a counter row, ms";
        for (int run = 0; run < Bench.RUNS; run++) {
            Bench.collect(template(), db -> {
                beside(db, "alone", () -> Programs.pause(3_000));
                try (Receiver receiver = new Receiver();
                        HostDb watcher = new HostDb(db.server, db.name)) {
                    Bench.endpointInEachOrganization(db, receiver.url("/"));
                    figures.add(
                            longest,
                            Bench.longestHold(
                                    db,
                                    () -> beside(db, "beside ingest-gc", () -> Bench.sweepOnly(watcher, db.url()))));
                }
            });
            Bench.collect(template(), db -> beside(db, "beside large pages", () -> Bench.rival(db, "50000")));
        }
        Bench.collect(template(), db -> beside(db, "beside the cron's algorithm", () -> Bench.rival(db, "100")));
        figures.atMost("Traffic: longest hold of a counter row in any run, ms", figures.worst(longest), 100);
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

    void start() {
        HostDb db = HostDb.create(bench.server());
        Bench.run(db.url(), "sweep");
        for (int run = 0; run < 3 * Bench.RUNS; run++) {
            figures.add("Nothing to do: bare JDBC, ms", Bench.millis(() -> Bench.rival(db, "query")));
            figures.add("Nothing to do: the whole process, ms", Bench.millis(() -> Bench.run(db.url(), "sweep")));
        }
        figures.atMost(
                "Nothing to do: the whole process ÷ bare JDBC",
                figures.ratio("Nothing to do: the whole process, ms", "Nothing to do: bare JDBC, ms"),
                2.5);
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
