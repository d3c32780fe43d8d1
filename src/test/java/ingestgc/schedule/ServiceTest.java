package ingestgc.schedule;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.connect.DatabaseUrl;
import ingestgc.db.Pool;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import ingestgc.fixture.TaskApiMock;
import ingestgc.metrics.Metrics;
import ingestgc.run.Run;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ServiceTest extends Scenario {
    @Test
    void checksThatFailOnlyOnceAtTheStartCollectNothing() {
        db.job("j1", "n1");
        store("namespace=n1");
        db.sql("""
                create sequence tries;
                create function once() returns trigger language plpgsql as $$ begin
                    if nextval('tries') = 1 then raise 'not now'; end if;
                    return new;
                end $$;
                create trigger once before insert on ingest_gc.listed for each row execute function once()""");

        assertThat(cli("serve --listen 127.0.0.1:0").exit()).isOne();

        assertSurvivors("j1");
        assertThat(db.sql("select stop, exit_code from ingest_gc.run")).containsExactly("error 1");
    }

    private static final HttpClient HTTP = HttpClient.newHttpClient();

    private final int port = Programs.freePort();

    private Running serve(String schedule) {
        environment.put("INGEST_GC_SCHEDULE", schedule);
        int logged = log().length();
        Running serve = start("serve --json --listen 127.0.0.1:" + port);
        until(() -> log().substring(logged).contains("listening on"));
        return serve;
    }

    private static String get(int port, String path) throws InterruptedException {
        try {
            HttpResponse<String> response = HTTP.send(
                    HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                            .build(),
                    BodyHandlers.ofString());
            return response.statusCode() + " " + response.body();
        } catch (IOException e) {
            return e.toString();
        }
    }

    @Test
    void itSweepsOnScheduleAndRetriesWebhooksAsTheyFallDue() throws Exception {
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        environment.put("INGEST_GC_WEBHOOK_BACKOFF", "200ms");
        Running serve = serve("* * * * * ?");

        db.job("j1", "n1");

        until(() -> get(port, "/metrics").contains("ingest_gc_webhook_deliveries_total{outcome=\"delivered\"} 1.0"));
        assertThat(get(port, "/metrics"))
                .contains("ingest_gc_jobs_total{outcome=\"deleted\"} 1.0", "deliveries_total{outcome=\"retried\"} 1.0");
        assertThat(get(port, "/healthz")).isEqualTo("200 ok\n");
        assertThat(get(port, "/")).startsWith("404");
        assertThat(serve.stop().out()).contains("\"deleted\":1");
        assertSurvivors();
    }

    @Test
    void aRunThatSpendsItsBudgetTurnsItUnhealthyAndTheScheduleGoesOn() {
        Proxy proxy = proxy();
        environment.put("INGEST_GC_RECOVERY_BUDGET", "300ms");
        serve("* * * * * ?");
        until(() -> get(port, "/metrics").contains(Metrics.LAST_SUCCESS));
        proxy.loseCommit(Statement.DELETE, Loss.BEFORE, Integer.MAX_VALUE);

        db.job("j1", "n1");

        until(() -> get(port, "/healthz").equals("503 the last sweep failed\n"));
        until(() -> get(port, "/metrics")
                .matches("(?s).*last_run_failed 1.0.*last_success_timestamp_seconds 1.*exhausted\"} [1-9].*"));
        proxy.forgetRules();
        db.sql("update ingest_gc.lease set expires_at = now()");
        until(() -> db.count("ingest_job") == 0 && get(port, "/healthz").startsWith("200"));
    }

    @Test
    void eachRunAndItsSendingFollowTheStoredSettings() {
        db.endpoint("w1", "o1", receiver.url("/direct"));
        receiver.on(TaskApiMock.PATH, new TaskApiMock());
        environment.put("TRIGGER_SECRET_KEY", TaskApiMock.KEY);
        store("grace=90d webhooks=off");
        db.job("j1", "n1");
        db.pendingDeliveries("w1", 1);
        Running serve = serve("* * * * * ?");
        until(() -> get(port, "/metrics").contains(Metrics.LAST_SUCCESS));
        assertSurvivors("j1");
        assertThat(receiver.requests()).isEmpty();

        store("webhooks=on");
        serve.signal().step(Duration.ofSeconds(5));
        until(() -> deliveries().equals(List.of("delivered 1")));
        store("grace=1d webhooks=agentset");

        until(() -> deliveries().equals(List.of("delivered 1", "handed-over 1")));
        until(() -> get(port, "/metrics").contains("deliveries_total{outcome=\"delivered\"} 1.0"));
        assertSurvivors();
    }

    @ParameterizedTest
    @CsvSource({"grace=2d, grace=24h", "webhooks=agentset, webhooks=on"})
    void aChangeThatContradictsItOrLeavesItWithoutAKeyStopsItsWorkUntilItIsUndone(String change, String undo) {
        db.endpoint("w1", "o1", receiver.url("/"));
        environment.put("INGEST_GC_GRACE", "1d");
        Running serve = serve("* * * * * ?");

        store(change);
        db.pendingDeliveries("w1", 1);
        until(() -> db.count("ingest_gc.run where exit_code = 2") > 0);
        db.job("j1", "n1");
        long refused = db.count("ingest_gc.run where exit_code = 2");

        until(() -> db.count("ingest_gc.run where exit_code = 2") > refused);
        until(() -> get(port, "/healthz").startsWith("503 its settings are refused"));
        assertSurvivors("j1");
        assertThat(receiver.requests()).isEmpty();
        store(undo);
        serve.signal().step(Duration.ofSeconds(5));
        until(() -> receiver.requests().size() == 2 && get(port, "/healthz").startsWith("200"));
    }

    @Test
    void itEndsWhenANewerReleaseUpgradesTheSchema() {
        Running serve = serve("@yearly");

        db.sql("insert into ingest_gc.migration values (99)");

        until(() -> {
            serve.signal().step(Duration.ofSeconds(5));
            return serve.future().isDone();
        });
        assertThat(serve.result().exit()).isEqualTo(3);
        assertThat(serve.result().err()).contains("use a newer ingest-gc");
    }

    @Test
    void theLastSuccessSurvivesARestart() throws Exception {
        sweep().ok();

        serve("0 0 0 1 1 ? 2099");

        assertThat(get(port, "/metrics"))
                .contains(Metrics.LAST_SUCCESS + " 1.", "ingest_gc_last_run_stop{reason=\"complete\"} 1.0");
    }

    @Test
    void itDoesNotStartOnAnUnsafeDatabaseOrATakenPort() {
        Result taken = cli("serve --listen " + URI.create(receiver.url("")).getAuthority());
        db.sql("create table notes (job text references ingest_job)");

        assertThat(cli("serve --listen 127.0.0.1:0").exit()).isEqualTo(3);
        assertThat(taken.exit()).isOne();
        assertThat(taken.err()).contains("listen: cannot use").hasLineCount(1);
    }

    @Test
    void anErrorInAScheduledRunEndsItWithoutLookingLikeASignal() {
        Cancellation signal = new Cancellation();
        Service service = new Service(
                own(new Pool(DatabaseUrl.parse(Map.of("DATABASE_URL", db.url())), 3, false)),
                stored -> Settings.of(stored).runSettings(Settings.Use.PREVIEW),
                signal);
        own(signal::cancel);
        Supplier<Run> broken = () -> {
            throw new OutOfMemoryError("on purpose");
        };

        assertThatThrownBy(() -> service.serve(
                        Schedule.parse("* * * * * ?"),
                        InetSocketAddress.createUnresolved("127.0.0.1", 0),
                        broken,
                        (run, report) -> {}))
                .isInstanceOf(OutOfMemoryError.class);
        assertThat(signal.isCancelled()).isFalse();
    }

    @Test
    void aRealPrometheusScrapesIt(@TempDir Path folder) throws IOException {
        Path program = installed("prometheus");
        sweep().ok();
        serve("0 0 0 1 1 ? 2099");
        Path config = Files.writeString(folder.resolve("prometheus.yml"), """
                global: {scrape_interval: 1s}
                scrape_configs: [{job_name: ingest-gc, static_configs: [{targets: ["127.0.0.1:%s"]}]}]
                """.formatted(port));
        int web = Programs.freePort();
        Process prometheus = new ProcessBuilder(
                        program.toString(),
                        "--config.file=" + config,
                        "--storage.tsdb.path=" + folder,
                        "--web.listen-address=127.0.0.1:" + web)
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        try {
            until(() -> get(web, "/api/v1/query?query=" + Metrics.LAST_SUCCESS).contains("\"job\":\"ingest-gc\""));
        } finally {
            prometheus.destroyForcibly().onExit().join();
        }
    }
}
