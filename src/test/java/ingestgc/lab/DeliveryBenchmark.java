package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.RateLimit;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Answer;
import ingestgc.fixture.ServerCost;
import ingestgc.fixture.TaskApiMock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** How quickly and cheaply {@code deliver} sends a backlog, beside any earlier releases. */
record DeliveryBenchmark(Postgres server, Figures figures) {
    private static final String STEADY = "%s, %s: webhooks a second, from the first request to the last";
    private static final String SPEED = "%s, %s: webhooks a second, from start to exit";

    void throughput() {
        compare("One endpoint that takes 100 ms", 1, 1_000, () -> WebhookBenchmark.SLOW);
        compare("50 endpoints that take 100 ms", 50, 400, () -> WebhookBenchmark.SLOW);
        compare("One endpoint that answers at once", 1, 10_000, () -> Receiver.status(200));
        compare("50 endpoints that answer at once", 50, 500, () -> Receiver.status(200));
    }

    /** Receivers take 100 ms, but one answer in 20 takes 2 s. */
    void unevenAnswers() {
        Supplier<Answer> uneven = () -> {
            AtomicInteger requests = new AtomicInteger();
            return (request, exchange) -> {
                Thread.sleep(requests.incrementAndGet() % 20 == 10 ? 2_000 : 100);
                exchange.sendResponseHeaders(200, -1);
            };
        };
        String one = "One endpoint with uneven answers";
        compare(one, 1, 600, uneven);
        figures.atLeast(
                one + ": its speed ÷ the limit of 8 requests at a time",
                figures.median(STEADY.formatted(one, "ours")) / (8 / 0.195),
                0.9);
        compare("50 endpoints with uneven answers", 50, 300, uneven);
    }

    private void compare(String shape, int endpoints, int each, Supplier<Answer> answers) {
        Map<String, List<String>> earlier = Bench.earlierReleases();
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            measure(shape, "ours", Bench.ours(), endpoints, each, answers);
            earlier.forEach((release, jar) -> measure(shape, release, jar, endpoints, each, answers));
        }
        earlier.keySet()
                .forEach(release -> figures.add(
                        shape + ": our speed ÷ that of " + release,
                        figures.ratio(SPEED.formatted(shape, "ours"), SPEED.formatted(shape, release))));
    }

    private void measure(
            String shape, String release, List<String> jar, int endpoints, int each, Supplier<Answer> answers) {
        try (Receiver receiver = new Receiver()) {
            HostDb db = WebhookBenchmark.tenants(server, receiver, endpoints, each, answers.get());
            IntStream.range(0, endpoints).forEach(n -> receiver.on("/" + n, answers.get()));
            WebhookBenchmark.owe(db, jar);
            int events = endpoints * each;
            AtomicReference<Double> memory = new AtomicReference<>();
            figures.add(
                    SPEED.formatted(shape, release),
                    events
                            * 1_000.0
                            / Bench.millis(() -> {
                                Jar deliver = Bench.start(jar, db.url(), "deliver");
                                memory.set(deliver.peakMemory());
                                deliver.await(600).ok();
                            }));
            figures.add(STEADY.formatted(shape, release), perSecond(receiver.requests()));
            figures.add(shape + ", " + release + ": peak resident MB", memory.get());
            WebhookBenchmark.check(db, receiver, events);
        }
    }

    private static double perSecond(List<Receiver.Request> requests) {
        return (requests.size() - 1)
                * 1e9
                / (requests.get(requests.size() - 1).nanoTime()
                        - requests.get(0).nanoTime());
    }

    /**
     * Each release has a receiver of its own that allows 100 in any minute and sends no Retry-After. They all wait at
     * once.
     */
    void window() {
        Map<String, List<String>> releases = new LinkedHashMap<>(Map.of("ours", Bench.ours()));
        releases.putAll(Bench.earlierReleases());
        List<Runnable> counts = new ArrayList<>();
        releases.forEach((release, jar) -> {
            Receiver receiver = new Receiver();
            HostDb db = WebhookBenchmark.tenants(
                    server, receiver, 1, 10_000, new RateLimit(100, Duration.ofMinutes(1), Receiver.status(429)));
            WebhookBenchmark.owe(db, jar);
            Jar deliver = new Jar(
                    jar, Map.of("DATABASE_URL", db.url()), "deliver", "--webhook-allow=127.0.0.1", "--max-duration=5m");
            counts.add(() -> {
                deliver.await(600).ok();
                figures.add("100 a minute, " + release + ": delivered in five minutes", (double)
                        db.count("ingest_gc.delivery where state = 'delivered'"));
                figures.add("100 a minute, " + release + ": requests", (double)
                        receiver.requests().size());
                receiver.close();
            });
        });
        counts.forEach(Runnable::run);
        figures.atLeast(
                "100 a minute: delivered ÷ the limit",
                figures.median("100 a minute, ours: delivered in five minutes") / 500,
                0.9);
    }

    /** One endpoint's hand-overs at the default rate of 5 a second, to a task API that takes its time. */
    void handover() {
        Map<String, List<String>> releases = new LinkedHashMap<>(Map.of("ours", Bench.ours()));
        releases.putAll(Bench.earlierReleases());
        for (int millis : List.of(250, 600)) {
            String name = "The task API at " + millis + " ms, %s: hand-overs a second";
            releases.forEach((release, jar) -> {
                try (Receiver receiver = new Receiver()) {
                    TaskApiMock api = new TaskApiMock();
                    receiver.on(TaskApiMock.PATH, (request, exchange) -> {
                        Thread.sleep(millis);
                        api.give(request, exchange);
                    });
                    HostDb db = WebhookBenchmark.tenants(server, receiver, 1, 50, Receiver.status(500));
                    WebhookBenchmark.owe(db, jar);
                    new Jar(
                                    jar,
                                    Map.of(
                                            "DATABASE_URL",
                                            db.url(),
                                            "TRIGGER_API_URL",
                                            receiver.url(""),
                                            "TRIGGER_SECRET_KEY",
                                            TaskApiMock.KEY),
                                    "deliver",
                                    "--webhooks=agentset")
                            .await(600)
                            .ok();
                    assertThat(api.runs()).isEqualTo(50);
                    figures.add(name.formatted(release), perSecond(receiver.requests()));
                }
            });
            figures.atLeast(
                    "The task API at " + millis + " ms: hand-overs ÷ handover-rate",
                    figures.median(name.formatted("ours")) / 5,
                    0.9);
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
                    figures.add(name.formatted(kind), ServerCost.buffers(db, "", () -> Bench.run(db.url(), "deliver")));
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
