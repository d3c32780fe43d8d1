package ingestgc.lab;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;

/** How quickly and cheaply {@code deliver} sends a backlog, beside an earlier release if {@code -Dearlier=JAR} names one. */
record DeliveryBenchmark(Postgres server, Figures figures) {
    private static final String OURS = "%s: webhooks a second, from start to exit";
    private static final String EARLIER = "%s, release 2.0.0: webhooks a second";

    void throughput() {
        compare("One endpoint", 1, 20_000, 4);
        figures.atMost(
                "One endpoint: commits for each delivery",
                figures.median("One endpoint: commits for 1,000 deliveries") / 1_000,
                0.1);
        compare("50 endpoints", 50, 2_000, 2);
    }

    private void compare(String shape, int endpoints, int each, double factor) {
        Optional<List<String>> earlier = Optional.of(System.getProperty("earlier", ""))
                .filter(jar -> !jar.isEmpty())
                .map(jar -> Jar.java(Path.of(jar), Bench.FLAGS));
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            measure(shape, OURS, Bench.ours(), endpoints, each);
            earlier.ifPresent(jar -> measure(shape, EARLIER, jar, endpoints, each));
        }
        earlier.ifPresent(jar -> figures.atLeast(
                shape + ": webhooks a second ÷ release 2.0.0's",
                figures.ratio(OURS.formatted(shape), EARLIER.formatted(shape)),
                factor));
    }

    private void measure(String shape, String name, List<String> jar, int endpoints, int each) {
        try (Receiver receiver = new Receiver()) {
            HostDb db = WebhookBenchmark.tenants(server, receiver, endpoints, each, Receiver.status(200));
            WebhookBenchmark.owe(db, jar);
            int events = endpoints * each;
            long commits = Bench.commits(db);
            AtomicReference<Double> memory = new AtomicReference<>();
            figures.add(
                    name.formatted(shape),
                    events
                            * 1_000.0
                            / Bench.millis(() -> {
                                Jar deliver = Bench.start(jar, db.url(), "deliver");
                                memory.set(deliver.peakMemory());
                                deliver.await(600).ok();
                            }));
            if (name.equals(OURS)) {
                figures.add(shape + ": peak resident MB", memory.get());
                figures.add(shape + ": commits for 1,000 deliveries", 1_000.0 * (Bench.commits(db) - commits) / events);
            }
            WebhookBenchmark.check(db, receiver, events);
        }
    }

    /** While a snapshot is open, the server can remove none of the index entries that 100,000 sends left behind. */
    void oldSnapshot() {
        String name = "10,000 deliveries after 100,000, %s an old snapshot: buffers";
        for (String kind : List.of("without", "with")) {
            try (Receiver receiver = new Receiver()) {
                HostDb db = WebhookBenchmark.tenants(server, receiver, 1, 99_999, Receiver.status(200));
                db.job("last", "n0");
                WebhookBenchmark.owe(db, Bench.ours());
                try (HostDb reader = db.begin()) {
                    reader.sql(
                            kind.equals("with")
                                    ? "set transaction isolation level repeatable read; table organization"
                                    : "commit");
                    Bench.run(db.url(), "deliver");
                    db.jobs("k", 10_000, "n0");
                    WebhookBenchmark.owe(db, Bench.ours());
                    figures.add(name.formatted(kind), Bench.buffers(db, "", () -> Bench.run(db.url(), "deliver")));
                }
                WebhookBenchmark.check(db, receiver, 110_000);
            }
        }
        figures.atMost(
                "Delivery with an old snapshot open: buffers ÷ without",
                figures.ratio(name.formatted("with"), name.formatted("without")),
                3);
    }

    void rateLimit() {
        try (Receiver receiver = new Receiver()) {
            HostDb db = WebhookBenchmark.tenants(server, receiver, 1, 1_500, new RateLimit(10));
            double millis = Bench.millis(() ->
                    Jar.run(db.url(), "sweep", "--webhook-allow=127.0.0.1").ok());
            figures.atMost("1,500 webhooks to an endpoint that allows 10 a second, s", millis / 1_000, 225);
            figures.atMost(
                    "The same: requests that it refused", receiver.requests().size() - 1_500, 1_499);
            WebhookBenchmark.check(db, receiver, 1_500);
        }
    }
}
