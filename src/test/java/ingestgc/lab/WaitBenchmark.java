package ingestgc.lab;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;

/** How long Agentset waits for a counter that we hold, when our network is slow or our process stands still. */
record WaitBenchmark(Bench bench, BacklogBenchmark backlog, Figures figures) {
    private static final Pattern WAIT = Pattern.compile("acquired \\w+ on (?:transaction|tuple) .* after ([\\d.]+) ms");

    void waits() {
        measure("40 ms away", db -> {
            try (Proxy proxy = new Proxy(bench.server()).delay(Duration.ofMillis(40))) {
                figures.add("40 ms away: `sweepMillis`", Bench.sweep(db.url(proxy.port()), ""));
            }
        });

        measure("frozen again and again", db -> {
            try (Proxy proxy = new Proxy(bench.server()).delay(Duration.ofMillis(40));
                    HostDb watcher = new HostDb(db.server, db.name)) {
                Bench.run(db.url(), "migrate");
                Jar jar = Bench.start(db.url(proxy.port()), "sweep");
                for (int freeze = 1; freeze <= 8; freeze++) {
                    while (watcher.count("ingest_gc.batch") < 7L * freeze) {
                        Programs.pause(20);
                    }
                    jar.signal("STOP");
                    Programs.pause(1_500);
                    jar.signal("CONT");
                }
                jar.await(600).ok();
            }
        });
    }

    /** The server logs each of the host's waits for a lock that lasts a millisecond, with its length. */
    private void measure(String label, Consumer<HostDb> sweep) {
        String name = "Agentset's longest wait for a counter, " + label + ", ms";
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            Bench.collect(backlog.template(), db -> {
                db.sql("set log_lock_waits = on; set deadlock_timeout = 1");
                int logged = db.server.log().length();
                backlog.beside(db, "beside ingest-gc " + label, () -> sweep.accept(db));
                double[] waits = WAIT.matcher(db.server.log().substring(logged))
                        .results()
                        .mapToDouble(wait -> Double.parseDouble(wait.group(1)))
                        .toArray();
                figures.add("Agentset's waits of over 1 ms, " + label, waits.length);
                figures.add(name, DoubleStream.of(waits).max().orElse(0));
            });
        }
        figures.atMost(name, figures.median(name), 10);
    }
}
