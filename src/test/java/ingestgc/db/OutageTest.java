package ingestgc.db;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.connect.DatabaseUrl;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Request;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class OutageTest extends Scenario {
    private void tenJobs() {
        allowLoopback();
        tenJobsBeforeAnySetting();
    }

    private void tenJobsBeforeAnySetting() {
        db.jobs("j", 10, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
    }

    private void assertRiddenOut(Result result) {
        assertThat(result.outcome()).as(result.err()).isEqualTo("exit 0, complete: 10 deleted, 0 skipped, 0 failed");
        assertThat(result.at("webhooks/queued", "webhooks/delivered", "recoveries/exhausted"))
                .isEqualTo("10 10 0");
        assertThat(result.number("recoveries/succeeded")).isPositive();
        assertSurvivors();
        assertThat(receiver.requests().stream().map(Request::job)).hasSize(10).doesNotHaveDuplicates();
        assertThat(deliveries()).containsOnly("delivered 1");
    }

    private void awaitRetry() {
        until(() -> log().contains("trying again"));
    }

    @ParameterizedTest
    @EnumSource
    void aBatchWhoseCommitIsLostIsCountedOnce(Loss loss) {
        tenJobs();
        proxy().loseCommit(Statement.DELETE, loss, 1);

        assertRiddenOut(sweep("--batch-size 4"));

        assertThat(db.count("ingest_gc.batch where outcome = 'aborted'"))
                .isEqualTo(loss == Loss.BEFORE || loss == Loss.LATE ? 1 : 0);
    }

    /** The batch has written its record, and is stalled at its counters, when the connection is cut. */
    @Test
    void aCommitThatLandsWhileItIsBeingResolvedIsCountedOnce() {
        tenJobs();
        createStallFunction();
        db.sql("create trigger stall before update on organization for each row execute function stall()");
        HostDb gate = host("select pg_advisory_xact_lock(1)");
        Proxy proxy = proxy();
        Running sweep = start("sweep --json");
        awaitStalledDelete();

        proxy.cut();
        awaitBlockedSession();
        gate.sql("commit");

        assertRiddenOut(sweep.result());
        assertThat(db.count("ingest_gc.batch where outcome = 'aborted'")).isZero();
    }

    @ParameterizedTest
    @CsvSource({
        "CLAIM, BEFORE",
        "CLAIM, AFTER",
        "CLAIM, LATE",
        "SETTLE, BEFORE",
        "SETTLE, AFTER",
        "CREATE_TABLE, AFTER",
        "TAKE_LEASE, AFTER",
        "FIRST_INSERT, AFTER",
        "RELEASE_LEASE, BEFORE"
    })
    @Tag("unmigrated")
    void everyOtherLostCommitIsHarmless(Statement statement, Loss loss) {
        tenJobsBeforeAnySetting();
        proxy().loseCommit(statement, loss, 1);

        assertRiddenOut(sweep("--webhook-allow 127.0.0.1"));

        assertThat(db.sql("select count(*), (select holder from ingest_gc.lease) from ingest_gc.run"))
                .containsExactly("1 null");
    }

    @Test
    void anOutageThatBeginsWhenTheRunIsStoredIsAnOrdinaryError() {
        tenJobs();
        proxy().loseCommit(Statement.FINISH_RUN, Loss.BEFORE, Integer.MAX_VALUE);

        Result result = sweep("--recovery-budget 1ms");

        assertThat(result.outcome()).isEqualTo("exit 1, error: 10 deleted, 0 skipped, 0 failed");
        assertThat(result.at("error")).startsWith("the recovery budget");
    }

    @Test
    void aSuccessThatWaitedOutAnOutageIsSettledAndNotSentAgain() {
        db.job("j1", "n1");
        CountDownLatch answer = new CountDownLatch(1);
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            answer.await();
            exchange.sendResponseHeaders(200, -1);
        }));
        Hold settlement = proxy().hold(Statement.SETTLE);
        Running sweep = start("sweep");
        answer.countDown();
        settlement.await();

        skipAhead();
        awaitRetry();

        sweep.result().ok();
        assertThat(deliveries()).containsExactly("delivered 1");
    }

    @Test
    void aSettlementThatIsRepeatedCountsItsFailureOnce() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500)));
        proxy().loseCommit(Statement.SETTLE, Loss.AFTER, 1);

        sweep().ok();

        assertThat(db.number("select failures from ingest_gc.endpoint")).isOne();
    }

    @ParameterizedTest
    @CsvSource({"DELETE, 10", "BEGIN, 0"})
    void withEveryCommitDroppedTheRunEndsAtItsBudget(Statement statement, int failed) {
        tenJobs();
        Proxy proxy = proxy();
        proxy.loseCommit(statement, Loss.BEFORE, Integer.MAX_VALUE);

        Result result = sweep("--recovery-budget 1s");

        assertThat(result.outcome()).isEqualTo("exit 1, error: 0 deleted, 0 skipped, " + failed + " failed");
        assertThat(result.at("error"))
                .startsWith("the recovery budget of 1s ran out")
                .endsWith("[08006]");
        assertThat(result.at("recoveries/exhausted")).isEqualTo("1");
        assertThat(result.err().lines().filter(line -> line.contains("trying again")))
                .as("each announced retry is made, and no other")
                .hasSize(proxy.lostCommits() - 1);
        assertThat(db.count("ingest_job")).isEqualTo(10);
    }

    @ParameterizedTest
    @ValueSource(strings = {"fast", "immediate"})
    void aRestartInTheMiddleOfABatchIsRiddenOut(String mode) {
        Postgres server = ownServer("");
        tenJobs();
        Hold delete = proxy().hold(Statement.DELETE);
        Running sweep = start("sweep --json --batch-size 4");
        delete.await();

        server.down(mode);
        delete.release();
        awaitRetry();
        server.up();

        db.close();
        assertRiddenOut(sweep.result());
    }

    @Test
    void aServerThatIsDownAtTheStartIsWaitedFor() {
        Postgres server = ownServer("");
        tenJobs();
        db.close();
        server.down("fast");
        Running sweep = start("sweep --json");

        awaitRetry();
        server.up();

        assertRiddenOut(sweep.result());
    }

    @Test
    void aFullServerIsWaitedFor() {
        tenJobsBeforeAnySetting();
        String role =
                role("grant all on all tables in schema public to ROLE; create schema ingest_gc authorization ROLE;"
                        + " alter role ROLE connection limit 0");
        Running sweep = start("sweep --json --webhook-allow 127.0.0.1");

        until(() -> log().contains("[53300]"));
        db.sql("alter role " + role + " connection limit -1");

        assertRiddenOut(sweep.result());
    }

    @Test
    void aReadOnlyNodeIsLeftForFreshConnectionsUntilOneCanWrite() {
        tenJobs();
        db.sql("alter database " + db.name + " set default_transaction_read_only = on");
        Running sweep = start("sweep --json");

        until(() -> log().contains("[25006]"));
        db.sql("alter database " + db.name + " reset default_transaction_read_only");

        assertRiddenOut(sweep.result());
    }

    @Test
    void aSilentNetworkCannotHangTheRun() {
        tenJobs();
        Proxy proxy = proxy();
        Hold delete = proxy.hold(Statement.DELETE);
        Running sweep = start("sweep --json");
        delete.await();

        proxy.silent(true);
        awaitRetry();
        proxy.silent(false);

        assertRiddenOut(sweep.result());
    }

    @Test
    void aWindowThatTimesOutIsReadAgainInSmallerOnes() {
        db.jobs("j", 4_000, "n1");
        HostDb host = host("lock table document");
        Running sweep = start("sweep --json");

        until(() -> !db.sql("select pg_cancel_backend(pid) from pg_locks where relation = 'document'::regclass"
                        + " and not granted")
                .isEmpty());
        awaitBlockedSession();
        host.sql("commit");

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 4000 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aTableThatIsLockedForAMigrationIsWaitedFor() {
        tenJobs();
        HostDb host = host("lock table document");
        Running sweep = start("sweep --json");

        awaitRetry();
        host.sql("commit");

        assertRiddenOut(sweep.result());
    }

    @ParameterizedTest
    @CsvSource({"s3cr3t, wrong, 28P01", "/host, /nope, 3D000", "$, ?sslmode=require, 08004", ":s3cr3t[^@]*, '', 08004"})
    void aRefusedLoginFailsAtOnce(String part, String replacement, String state) {
        environment.put("DATABASE_URL", db.url().replaceFirst(part, replacement));

        Result result = sweep();

        assertThat(result.exit()).isOne();
        assertThat(result.err()).contains("[" + state + "]").doesNotContain("trying again", "w0rd", "\tat ");
    }

    @Test
    void aGrantThatGoesDuringTheRunEndsItWithWhatWasDone() {
        db.jobs("j", 3, "n1");
        String role =
                role("grant all on all tables in schema public to ROLE; create schema ingest_gc authorization ROLE");
        Running sweep = start("sweep --json --max-rate 1");
        until(() -> db.count("ingest_job") == 2);

        db.sql("revoke delete on ingest_job from " + role);

        assertThat(sweep.result().outcome()).isEqualTo("exit 3, error: 1 deleted, 0 skipped, 1 failed");
        assertThat(cli("status --json").at("lastRun/stop", "lastRun/error"))
                .startsWith("error every batch would fail, even with no jobs: permission denied");
    }

    @Test
    void anIdleConnectionOverASlowLinkIsNotTakenForDead() {
        Proxy proxy = proxy();
        Pool pool = own(new Pool(DatabaseUrl.parse(environment), 1, true));
        Sql backend = Sql.of("select pg_backend_pid()");
        int first = backend.one(pool.withoutRetries(), Integer.class);
        proxy.delay(Duration.ofMillis(1_500));
        Programs.pause(600);

        assertThat(backend.one(pool.withoutRetries(), Integer.class)).isEqualTo(first);
    }
}
