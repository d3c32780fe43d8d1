package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The host's migrations and odd shapes, while a sweep is under way. */
class HostFirstTest extends Scenario {
    private long attempts() {
        return db.number("select last_value from attempts");
    }

    private void reject(String condition) {
        db.sql("create sequence attempts");
        beforeEachDelete("if " + condition + " then perform nextval('attempts'); raise 'on legal hold'; end if");
    }

    @Test
    void noCounterIsHeldWhileJobsAreDeletedAndCopied() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        HostDb gate = stallDeletes();
        Running sweep = start("sweep --json");
        awaitStalledDelete();

        db.sql("select from namespace, organization for update nowait");
        gate.sql("commit");

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @ParameterizedTest
    @CsvSource({"document, ingest_job", "ingest_job, document", "organization, ingest_job", "namespace, document"})
    void aMigrationThatBeginsDuringABatchWaitsAtItsFirstTableAndWins(String first, String second) {
        db.jobs("j", 2, "n1");
        HostDb gate = stallDeletes();
        Running sweep = start("sweep --json --batch-size 1");
        awaitStalledDelete();

        HostDb host = host("select");
        CompletableFuture<List<String>> migration = beside(() ->
                host.sql("create index on %s (status); create index on %s (status); commit".formatted(first, second)));
        until(() -> db.count("pg_locks where not granted and relation = '" + first + "'::regclass") == 1);
        gate.sql("commit");
        migration.join();

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 2 deleted, 0 skipped, 0 failed");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ingest_job",
                "document",
                "namespace",
                "organization",
                "\"Webhook\"",
                "ingest_gc.collected_job in share mode",
                "ingest_gc.event in share mode",
                "ingest_gc.delivery in share mode",
                "ingest_gc.owner",
                "ingest_gc.batch in share mode",
                "ingest_gc.hold",
                "ingest_gc.lease"
            })
    void aTableThatIsLockedInMidRunIsRiddenOut(String table) {
        db.jobs("j", 3, "n1");
        Hold second = proxy().hold(Statement.DELETE, () -> db.count("ingest_job") == 2);
        Running sweep = start("sweep --json --batch-size 1");
        HostDb host = second.await(() -> host("lock table " + table));
        until(() -> log().contains("trying again"));
        host.sql("commit");

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 3 deleted, 0 skipped, 0 failed");
        assertThat(sweep.result().at("recoveries/succeeded")).isEqualTo("1");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "create table notes (job text references ingest_job on delete cascade); insert into notes"
                        + " select id from ingest_job",
                "alter table document drop constraint \"document_ingestJobId_fkey\"",
                "alter table document disable trigger all",
                "alter table document drop \"createdAt\"",
                "create table heir () inherits (document)"
            })
    void nothingGoesAfterTheSchemaBecameUnsafe(String change) {
        db.jobs("j", 3, "n1");
        Hold second = proxy().hold(Statement.DELETE, () -> db.count("ingest_job") == 2);
        Running sweep = start("sweep --json --batch-size 1");
        second.await(() -> db.sql(change));

        assertThat(sweep.result().outcome()).startsWith("exit 3, error: 1 deleted");
        assertSurvivors("j00002", "j00003");
    }

    @Test
    void oneRejectedJobIsNamedAndTheOthersGo() {
        db.jobs("j", 100, "n1");
        reject("old.id = 'j00042'");

        Result result = sweep();

        assertThat(result.outcome()).isEqualTo("exit 1, complete: 99 deleted, 0 skipped, 1 failed");
        assertThat(result.err()).contains("job j00042 of namespace n1: SQLSTATE P0001, raised by a trigger");
        assertThat(cli("explain j00042").out()).contains("rejected its deletion", "P0001");
        assertThat(log() + db.sql("table ingest_gc.rejected")).doesNotContain("legal hold");
        assertSurvivors("j00042");
    }

    @Test
    void aRowOfRejectedNeighboursStopsNoneBehindIt() {
        db.jobs("j", 200, "n1");
        reject("old.id <= 'j00040'");

        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 160 deleted, 0 skipped, 40 failed");
    }

    @Test
    void aFewGoodJobsAmongRejectedOnesGoAfterTheOtherTenantsAndAreNotBlamed() {
        db.namespace("n2", "o1").jobs("z", 50, "n2");
        db.jobs("j", 200, "n1");
        reject("old.id ~ '^j' and old.id !~ '(40|77|99)$'");

        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 56 deleted, 0 skipped, 194 failed");
        assertThat(db.sql("select namespace_id from ingest_gc.collected_job order by collected_at limit 1"))
                .containsExactly("n2");
        assertThat(db.sql("select job_id from ingest_gc.rejected order by 1")).isEqualTo(db.survivors());

        db.sql("drop function hook cascade");
        long batches = db.count("ingest_gc.batch");
        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 194 deleted, 0 skipped, 0 failed");
        assertThat(db.count("ingest_gc.batch")).isEqualTo(batches + 1);
    }

    @Test
    void jobsThatThereWasNoTimeToTryAloneFailTheRunButAreNotBlamed() {
        db.jobs("j", 200, "n1");
        reject("true");
        Hold retry = proxy().hold(Statement.DELETE, () -> db.number("select last_value from attempts") == 2);
        Running sweep = start("sweep --json");
        retry.await();
        sweep.signal().step(Duration.ofSeconds(31));
        retry.release();

        assertThat(sweep.result().outcome()).isEqualTo("exit 1, complete: 0 deleted, 0 skipped, 200 failed");
        assertThat(db.count("ingest_gc.rejected")).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"insufficient_privilege", "undefined_table", "connection_failure", "deadlock_detected"})
    void whateverCodeATriggerRaisesItRejectsOnlyItsOwnJob(String code) {
        db.jobs("j", 10, "n1");
        beforeEachDelete("if old.id = 'j00005' then raise " + code + "; end if");

        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 9 deleted, 0 skipped, 1 failed");
    }

    @Test
    void jobsThatAreTooSlowForABatchGoOnTheirOwn() {
        db.jobs("j", 1_000, "n1");
        beforeEachDelete("if old.id in ('j00001', 'j00500') and current_setting('statement_timeout')::interval < '3 s'"
                + " then raise query_canceled; end if");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1000 deleted, 0 skipped, 0 failed");
        assertSurvivors();
    }

    @Test
    void aJobWhoseTriggerWaitsForALockFailsAlone() {
        db.jobs("j", 4, "n1");
        host("select pg_advisory_xact_lock(1)");
        beforeEachDelete("if old.id = 'j00001' then perform pg_advisory_xact_lock(1); end if");

        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 3 deleted, 0 skipped, 1 failed");
    }

    @Test
    void manyTinyTenantsShareTransactionsAndOneThatIsHeldStopsNoOther() {
        db.sql("delete from organization");
        db.workload(3_000, 2_000, 1_000);
        host("update organization set name = 'held' where id = 'o7'");
        long held = db.count("ingest_job j join namespace n on n.id = \"namespaceId\" where \"organizationId\" = 'o7'");

        assertThat(sweep().outcome())
                .isEqualTo("exit 0, complete: " + (3_000 - held) + " deleted, " + held + " skipped, 0 failed");
        assertThat(db.count("ingest_gc.batch")).isLessThan(30);
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void aRowThatIsKeptUntilWeQueueForItMakesOnlyThatOneBatchQueue() {
        IntStream.range(0, 12).forEach(n -> db.namespace("m" + n, "o1").jobs("j" + n + "-", 100, "m" + n));
        db.sql("create table queued (batch text)");
        beforeEachDelete("insert into queued select current_setting('ingest_gc.batch')"
                + " where current_setting('ingest_gc.awaited') <> '{}'");
        HostDb host = host("update organization set name = 'held'");
        Hold queuing = proxy().hold(Statement.QUEUE_FOR_O1);
        Running sweep = start("sweep --json --batch-size 100");
        queuing.await(() -> host.sql("commit"));

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 1200 deleted, 0 skipped, 0 failed");
        assertThat(db.number("select count(distinct batch) from queued")).isOne();
    }

    @Test
    void aSecondPassThatMaxDurationEndsIsNotComplete() {
        db.jobs("j", 10, "n1");
        host("update organization set name = 'held'");
        Running sweep = start("sweep --json");
        awaitBlockedSession();

        assertThat(sweep.after(Duration.ofMinutes(24)).outcome())
                .isEqualTo("exit 0, max-duration: 0 deleted, 10 skipped, 0 failed");
    }

    @Test
    void underARateEveryJobsTurnComesThoughALargeOrganizationRefills() {
        db.namespace("small", "o2").job("m", "small");
        db.jobs("z", 50, "n1");
        for (int run = 0; run < 3; run++) {
            db.jobs("a" + (9 - run), run == 0 ? 2 : 50, "n1");
            long before = db.count("ingest_job");
            Running sweep = start("sweep --json --max-rate 0.001 --workers 1");
            until(() -> db.count("ingest_job") < before);
            assertThat(sweep.after(Duration.ofMinutes(24)).at("stop")).isEqualTo("max-duration");
        }

        assertThat(db.survivors()).doesNotContain("m");
    }

    @Test
    void aLockedRowOfOursIsRiddenOutWithoutLockingAJob() {
        db.job("j1", "n1");
        sweep().ok();
        db.job("j2", "n1");
        HostDb other = host("select from ingest_gc.owner for update");
        Running sweep = start("sweep --json");
        awaitBlockedSession();

        db.sql("select from ingest_job for update nowait");
        until(() -> log().contains("trying again"));
        other.sql("commit");

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(db.count("ingest_gc.rejected")).isZero();
    }

    @Test
    void aRunThatSpendsItsTimeOnTimeoutsFails() {
        db.jobs("j", 50, "n1");
        db.sql("create sequence attempts");
        beforeEachDelete("perform nextval('attempts'), pg_sleep(0.3); raise query_canceled");
        Running sweep = start("sweep --json");
        until(() -> attempts() >= 4);

        Result result = sweep.after(Duration.ofMinutes(24));

        assertThat(result.exit()).isOne();
        assertThat(result.at("error")).contains("timed out");
    }

    @Test
    void aCompressiblePayloadsCopyIsCompressedToo() {
        db.jobs("j", 20, "n1");
        db.sql("update ingest_job set payload = to_jsonb(repeat('The quick brown fox. ', 20000))");
        long jobs = db.number("select sum(pg_column_size(payload)) from ingest_job");

        sweep().ok();

        assertThat(db.number("select sum(pg_column_size(fields)) from " + HostDb.COPIES))
                .isLessThan(2 * jobs);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sweep", "restore collected", "reconcile --fix"})
    void aTransactionWhoseEndIsStuckInTheNetworkLocksNothing(String command) {
        db.job("collected", "n1");
        sweep().ok();
        db.job("garbage", "n1");
        db.sql("update namespace set \"totalIngestJobs\" = 7");
        Proxy.Hold end = proxy().holdFrom(Statement.COMMIT_IN_A_MESSAGE);
        Running running = start(command);

        end.await(() -> {
            until(() -> db.count("pg_stat_activity where datname = current_database() and wait_event = 'ClientRead'"
                            + " and xact_start < now() - interval '100 ms'")
                    > 0);
            return db.sql("select from ingest_job, namespace, organization for update nowait");
        });

        running.result().ok();
        assertThat(db.sql("select \"totalIngestJobs\" from namespace")).doesNotContain("7");
    }

    @Test
    void aStandbyThatAgentsetDoesNotWaitForKeepsNoCounterLocked() {
        ownServer("-c synchronous_commit=off -c synchronous_standby_names=absent");
        db.job("j1", "n1");

        assertThat(sweep("--recovery-budget 1s").outcome())
                .isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aStandbyThatGoesDownKeepsNoRowOfAgentsetsLockedAndLetsNoWebhookOut() {
        ownServer("-c fsync=off");
        allowLoopback();
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Hold batch = proxy().hold(Statement.DELETE);
        Running sweep = start("sweep --json");
        batch.await(() -> synchronousStandby("absent"));

        until(() -> db.count("ingest_job") == 0 && db.count("pg_stat_activity where wait_event = 'SyncRep'") > 0);
        db.sql("set synchronous_commit = off; select from namespace, organization for update nowait");
        assertThat(receiver.requests()).isEmpty();
        synchronousStandby("");
        assertThat(sweep.result().at("deleted", "webhooks/delivered")).isEqualTo("1 1");
    }

    private List<String> synchronousStandby(String name) {
        db.sql("alter system set synchronous_standby_names = '" + name + "'");
        db.sql("select pg_reload_conf()");
        // The checkpointer tells the other sessions that there is one.
        return db.sql("select pg_sleep(0.2); checkpoint");
    }

    @Test
    void theRolesTransactionTimeoutEndsNoBatch() {
        assumeTrue(db.number("show server_version_num") >= 170_000);
        db.job("j1", "n1");
        beforeEachDelete("perform pg_sleep(0.6)");
        db.sql("alter database " + db.name + " set transaction_timeout = '400ms'");

        assertThat(sweep("--recovery-budget 1s").outcome())
                .isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aColumnThatIsRenamedInMidRunIsNamedOnce() {
        db.sql("delete from organization");
        db.workload(300, 30, 1_000);
        Hold batch = proxy().hold(Statement.DELETE);
        Running sweep = start("sweep --json");
        batch.await(() -> db.sql("alter table namespace rename status to state"));

        assertThat(sweep.result().exit()).isEqualTo(3);
        assertThat(log().lines().filter(line -> line.contains("ERROR")))
                .singleElement()
                .asString()
                .contains("status", "does not exist");
        assertThat(db.count("ingest_gc.rejected")).isZero();
    }
}
