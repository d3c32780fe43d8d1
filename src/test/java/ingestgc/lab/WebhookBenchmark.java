package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Answer;
import ingestgc.fixture.ServerCost;
import java.util.List;

/** The benchmark's cases for {@code deliver}, to endpoints on loopback. */
record WebhookBenchmark(Postgres server, Figures figures) {
    private static final int ENDPOINTS = 50;
    private static final int RUNS = Math.min(2, Bench.RUNS);

    static final Answer SLOW = (request, exchange) -> {
        Thread.sleep(100);
        exchange.sendResponseHeaders(200, -1);
    };

    void hang() {
        String name = "Endpoints of 100 ms: webhooks a second, %s one that hangs";
        for (int run = 0; run < 2 * RUNS; run++) {
            boolean hanging = run % 2 == 1;
            try (Receiver receiver = new Receiver()) {
                HostDb db = queue(receiver, 400, SLOW, hanging);
                try (Jar jar = deliver(db)) {
                    while (jar.isAlive() && db.count("ingest_gc.delivery where finished_at is not null") < 20_000) {
                        Programs.pause(500);
                    }
                }
                double seconds = Double.parseDouble(db.sql("""
                        select extract(epoch from (select max(finished_at) from ingest_gc.delivery) - min(started_at))
                        from ingest_gc.attempt""").get(0));
                figures.add(name.formatted(hanging ? "with" : "without"), 20_000 / seconds);
                check(db, receiver, 20_000);
            }
        }
        figures.atLeast(
                "Healthy endpoints: speed beside a hanging one ÷ without",
                figures.ratio(name.formatted("with"), name.formatted("without")),
                0.8);
    }

    void retries() {
        String name = "One endpoint: webhooks a second, %s 20,000 that await a retry";
        try (Receiver receiver = new Receiver()) {
            for (boolean waiting : List.of(false, true)) {
                HostDb template = HostDb.create(server);
                if (waiting) {
                    Bench.endpointInEachOrganization(
                            ShapeBenchmark.tenants(template, 20_000, 1), receiver.on("/down", Receiver.status(500)));
                    Bench.run(template.url(), "sweep --webhook-backoff=12h");
                    assertThat(template.count("ingest_gc.delivery where state = 'pending' and attempts = 1"))
                            .isEqualTo(20_000);
                    idle(template);
                }
                template.namespace("n", "o").jobs("j", 5_000, "n");
                template.endpoint("w", "o", receiver.url("/"));
                owe(template, Bench.ours());
                for (int run = 0; run < RUNS; run++) {
                    HostDb db = template.copy();
                    Bench.run(db.url(), "migrate --adopt");
                    figures.add(
                            name.formatted(waiting ? "beside" : "without"),
                            5_000
                                    * 1000
                                    / Bench.millis(() -> deliver(db).await(600).ok()));
                    assertThat(db.count("ingest_gc.delivery where state = 'delivered'"))
                            .isEqualTo(5_000);
                    db.drop();
                }
            }
        }
        figures.atLeast(
                "One endpoint: speed beside 20,000 that await a retry ÷ without",
                figures.ratio(name.formatted("beside"), name.formatted("without")),
                0.8);
    }

    /** A server reports its counts at most once a second, and an idle one within ten. */
    private void idle(HostDb db) {
        String read = "select sum(idx_tup_read) from pg_stat_user_indexes where relname in ('delivery', 'endpoint',"
                + " 'Webhook')";
        db.sql("vacuum analyze");
        try (Jar serve = new Jar(db.url(), Jar.FLAGS, "serve", "--listen=127.0.0.1:0", "--schedule=0 0 0 1 1 ? 2099")) {
            Programs.pause(14_000);
            long before = db.number(read);
            Programs.pause(10_000);
            figures.add("An idle `serve` beside them: index entries read in 10 s", (double) (db.number(read) - before));
            assertThat(serve.isAlive()).isTrue();
        }
    }

    void endpoints() {
        String name = "%,d endpoints with one event each: buffers";
        for (int count : List.of(2_000, 20_000)) {
            try (Receiver receiver = new Receiver()) {
                HostDb db = ShapeBenchmark.tenants(HostDb.create(server), count, 1);
                Bench.endpointInEachOrganization(db, receiver.url("/"));
                owe(db, Bench.ours());
                figures.add(
                        name.formatted(count),
                        ServerCost.buffers(db, "", () -> deliver(db).await(600).ok()));
                check(db, receiver, count);
            }
        }
        figures.atMost(
                "Ten times the endpoints: buffers", figures.ratio(name.formatted(20_000), name.formatted(2_000)), 12);
    }

    static HostDb tenants(Postgres server, Receiver receiver, int endpoints, int each, Answer answer) {
        HostDb db = HostDb.create(server);
        for (int n = 0; n < endpoints; n++) {
            db.namespace("n" + n, "o" + n).jobs("j" + n + "-", each, "n" + n);
            db.endpoint("w" + n, "o" + n, receiver.on("/" + n, answer));
        }
        return db;
    }

    private HostDb queue(Receiver receiver, int each, Answer answer, boolean hanging) {
        HostDb db = tenants(server, receiver, ENDPOINTS, each, answer);
        if (hanging) {
            db.namespace("h", "h").jobs("h", 50_000, "h");
            db.endpoint("h", "h", receiver.on("/hang", Receiver.HANG));
        }
        owe(db, Bench.ours());
        return db;
    }

    /** A real sweep collects, but no claim of its succeeds, so that {@code deliver} has all the work. */
    static void owe(HostDb db, List<String> jar) {
        Bench.start(jar, db.url(), "migrate").await(600).ok();
        db.sql("alter table ingest_gc.attempt add constraint kept_back check (false) not valid");
        Bench.start(jar, db.url(), "sweep").await(600);
        db.sql("alter table ingest_gc.attempt drop constraint kept_back");
        db.sql("checkpoint");
    }

    private static Jar deliver(HostDb db) {
        return Bench.start(db.url(), "deliver");
    }

    static void check(HostDb db, Receiver receiver, int events) {
        assertThat(db.count("ingest_gc.delivery where state = 'delivered'")).isEqualTo(events);
        assertThat(receiver.requests().stream()
                        .filter(request -> !request.path().equals("/hang") && request.isSignedWith(HostDb.SECRET))
                        .map(Receiver.Request::event)
                        .distinct()
                        .count())
                .isEqualTo(events);
        db.drop();
    }
}
