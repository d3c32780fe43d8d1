package ingestgc.lab;

import ingestgc.lab.Receiver.Answer;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;

/** How quickly and cheaply {@code deliver} sends a backlog, beside an earlier release if there is one. */
record DeliveryBenchmark(Postgres server, Figures figures) {
    private static final String OURS = "%s: webhooks a second, from start to exit";
    private static final String EARLIER = "%s, earlier release: webhooks a second";

    void throughput() {
        compare("One endpoint that takes 100 ms", 1, 1_000, WebhookBenchmark.SLOW, 0.85);
        compare("50 endpoints that take 100 ms", 50, 400, WebhookBenchmark.SLOW, 0.6);
        compare("One endpoint that answers at once", 1, 20_000, Receiver.status(200), 0.3);
        compare("50 endpoints that answer at once", 50, 1_000, Receiver.status(200), 0.3);
    }

    private void compare(String shape, int endpoints, int each, Answer answer, double factor) {
        Optional<List<String>> earlier = Bench.earlier();
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            measure(shape, OURS, Bench.ours(), endpoints, each, answer);
            earlier.ifPresent(jar -> measure(shape, EARLIER, jar, endpoints, each, answer));
        }
        earlier.ifPresent(jar -> figures.atLeast(
                shape + ": webhooks a second ÷ the earlier release's",
                figures.ratio(OURS.formatted(shape), EARLIER.formatted(shape)),
                factor));
    }

    private void measure(String shape, String name, List<String> jar, int endpoints, int each, Answer answer) {
        try (Receiver receiver = new Receiver()) {
            HostDb db = WebhookBenchmark.tenants(server, receiver, endpoints, each, answer);
            WebhookBenchmark.owe(db, jar);
            int events = endpoints * each;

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
            HostDb db = WebhookBenchmark.tenants(server, receiver, 1, 300, new RateLimit(1, Duration.ofMillis(100)));
            double millis = Bench.millis(() ->
                    Jar.run(db.url(), "sweep", "--webhook-allow=127.0.0.1").ok());
            figures.atLeast("Webhooks a second to an endpoint that allows 10 with no burst", 300_000 / millis, 5);
            WebhookBenchmark.check(db, receiver, 300);
        }
    }

    /** Each kind of command, with a round trip of 1.5 s to the database. */
    void distance() {
        try (Receiver receiver = new Receiver();
                Proxy proxy = new Proxy(server).delay(Duration.ofMillis(1_500))) {
            HostDb db = WebhookBenchmark.tenants(server, receiver, 1, 20, Receiver.status(200));
            for (String command :
                    List.of("sweep", "status", "doctor", "restore j0-00001 --set name=x", "pause", "erase o0")) {
                Jar jar = Bench.start(db.url(proxy.port()), command);
                figures.add(
                        "1.5 s away: `" + command + "`, ms",
                        Bench.millis(() -> jar.await(1_200).ok()));
            }
            WebhookBenchmark.check(db, receiver, 20);
        }
    }
}
