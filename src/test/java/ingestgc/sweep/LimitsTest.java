package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Result;
import ingestgc.time.AdaptiveBatchSize;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LimitsTest extends Scenario {
    @Test
    void exactlyMaxJobsIsCompleteAndWarnsOfNothing() {
        db.jobs("j", 5, "n1");

        Result result = sweep("--max-jobs 5");

        assertThat(result.outcome()).isEqualTo("exit 0, complete: 5 deleted, 0 skipped, 0 failed");
        assertThat(result.err()).doesNotContain("WARN");
    }

    @Test
    void aWindowWithMoreNamespacesThanOneAnswerMayHaveIsReadAgainInSmallerOnes() {
        db.sql("""
                insert into namespace (id, "organizationId", name, slug, "updatedAt")
                select 'tiny' || n, 'o1', 'A namespace', 'tiny' || n, now() from generate_series(1, 10050) n;
                set session_replication_role = replica;
                insert into ingest_job (id, "namespaceId", status, payload, "updatedAt")
                select id, id, 'COMPLETED', '{}', '2024-01-01' from namespace where id like 'tiny%'""");

        assertThat(sweep("--dry-run").ok().at("stop", "eligible")).isEqualTo("complete 10050");
    }

    @Test
    void workersShareOneAllowanceAndTheRunSaysThatWorkRemains() {
        for (int i = 0; i < 8; i++) {
            db.namespace("m" + i, "p" + i).jobs("j" + i, 5, "m" + i);
        }

        Result result = sweep("--max-jobs 39 --batch-size 2");

        assertThat(result.outcome()).isEqualTo("exit 0, max-jobs: 39 deleted, 0 skipped, 0 failed");
        assertThat(result.err()).contains("more eligible jobs remain");
        assertSurvivors("j700005");
    }

    @Test
    void rowsThatCannotBeDeletedNeitherStallTheRunNorUseItsAllowance() {
        db.namespace("held", "o2").namespace("broken", "o3");
        db.jobs("a", 30, "n1");
        db.jobs("b", 30, "held");
        db.jobs("c", 30, "broken");
        db.jobs("d", 3, "n1");
        beforeEachDelete("if old.\"namespaceId\" = 'broken' then raise 'on legal hold'; end if");
        host("select from ingest_job where id like 'a%' for key share; update namespace set name = 'x'"
                + " where id = 'held'");

        Result result = sweep("--max-jobs 3");

        assertThat(result.outcome()).isEqualTo("exit 1, complete: 3 deleted, 60 skipped, 30 failed");
        assertThat(result.number("eligible")).isEqualTo(93);
        assertThat(result.err()).contains("of namespace broken: SQLSTATE P0001").doesNotContain("\tat ");
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void theNextRunGoesOnFromTheCursorAndWrapsRound() {
        db.jobs("m", 4, "n1");
        sweep("--max-jobs 2").ok();
        db.job("a", "n1");
        db.job("b", "n1");

        assertThat(sweep("--max-jobs 3").at("stop")).isEqualTo("max-jobs");
        assertSurvivors("b");

        assertThat(sweep("--max-jobs 3").outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(db.sql("select after_job from ingest_gc.cursor")).containsExactly("");
    }

    @Test
    void aCircleTakesEachJobOnceAndTriesSkippedOnesAgain() {
        db.jobs("j", 5, "n1");
        HostDb host = host("select from ingest_job where id in ('j00001', 'j00003') for key share");
        assertThat(sweep("--max-jobs 1").outcome()).isEqualTo("exit 0, max-jobs: 1 deleted, 1 skipped, 0 failed");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 2 deleted, 2 skipped, 0 failed");
        host.sql("commit");

        assertThat(sweep().number("deleted")).isEqualTo(2);
    }

    @Test
    void anotherSelectionNeitherUsesNorMovesTheCursorAndADryRunOnlyReadsIt() {
        db.jobs("m", 5, "n1");
        sweep("--max-jobs 1").ok();
        db.jobs("a", 3, "n1");

        sweep("--max-jobs 1 --namespace n1").ok();
        sweep("--max-jobs 1 --grace 2d").ok();
        Result preview = sweep("--max-jobs 2 --dry-run --list");
        sweep("--max-jobs 2").ok();

        assertThat(preview.at("jobs/0/id", "jobs/1/id", "eligible", "stop")).isEqualTo("m00002 m00003 2 max-jobs");
        assertSurvivors("a00003", "m00004", "m00005");
    }

    @Test
    void aTableOfSeveralWindowsAndPagesIsWhollyCovered() {
        db.sql("delete from organization");
        db.workload(30_000, 20, 500);
        long garbage = db.count("ingest_job") - db.count("document");

        long deleted = sweep("--max-jobs 9000").number("deleted");
        Result rest = sweep();

        assertThat(List.of(deleted, rest.number("deleted"))).containsExactly(9_000L, garbage - 9_000);
        assertThat(db.count("ingest_job")).isEqualTo(db.count("document")).isEqualTo(30_000 - garbage);
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void maxDurationEndsAPacedRunAndLeavesTimeToSend() {
        db.jobs("j", 200, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));

        Running sweep = start("sweep --json --max-duration 10m --max-rate 0.001");
        until(() -> db.count("ingest_job") < 200);
        Result result = sweep.after(Duration.ofMinutes(8)).ok();

        assertThat(result.at("stop")).isEqualTo("max-duration");
        assertThat(result.number("deleted"))
                .isOne()
                .isEqualTo(200 - db.count("ingest_job"))
                .isEqualTo(result.number("eligible"));
        assertThat(result.number("webhooks/delivered")).isEqualTo(result.number("deleted"));
        assertThat(db.sql("select distinct unnest(jobs) from ingest_gc.batch")).containsExactly("1");
        assertThat(db.sql("select after_job from ingest_gc.cursor")).containsExactly("j00001");
    }

    @Test
    void jobsThatCannotBeDeletedDoNotUseUpAPacedRun() {
        db.jobs("j", 20, "n1");
        host("select from ingest_job where id < 'j00020' for key share");

        assertThat(sweep("--max-rate 0.001").outcome()).isEqualTo("exit 0, complete: 1 deleted, 19 skipped, 0 failed");
    }

    @ParameterizedTest
    @CsvSource({"100000, 300, 50000", "20000, 1, 80000", "80000, 1, 100000", "10000, 2000, 10000", "1, 2000, 2"})
    void aStepFollowsTheClockButASlowNetworkCannotShrinkItToNothing(int size, int millis, int next) {
        AdaptiveBatchSize stride = new AdaptiveBatchSize(10_000, size, 100_000, Duration.ofMillis(150));
        stride.recordStep(size, Duration.ofMillis(millis));

        assertThat(stride.size()).isEqualTo(next);
    }

    @Test
    void aPauseHoldsNoLocksAndYieldsToASignal() {
        db.jobs("j", 2, "n1");
        Running sweep = start("sweep --json --max-rate 0.001");
        until(() -> db.count("ingest_job") == 1);

        db.sql("select from organization, namespace, ingest_job for update nowait");

        assertThat(sweep.stop().outcome()).endsWith("interrupted: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aBatchThatTimesOutIsHalvedAndTheSizeGrowsBack() {
        db.jobs("j", 60, "n1");
        db.sql("create sequence calls");
        beforeEachDelete("if nextval('calls') = 1 then raise query_canceled; end if");

        assertThat(sweep("--batch-size 10").outcome()).isEqualTo("exit 0, complete: 60 deleted, 0 skipped, 0 failed");

        assertThat(db.sql("select unnest(jobs) from ingest_gc.batch order by at"))
                .startsWith("1")
                .contains("10");
    }

    @Test
    void eachJobThatAlwaysTimesOutFailsAlone() {
        db.namespace("n2", "o2").jobs("k", 30, "n2");
        db.jobs("j", 3, "n1");
        beforeEachDelete("if old.id = 'j00001' or old.id like 'k%' then raise query_canceled; end if");

        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 2 deleted, 0 skipped, 31 failed");

        assertThat(log())
                .contains(
                        "failed to collect job j00001 of namespace n1", "failed to collect job k00030 of namespace n2");
    }

    @Test
    void collectionPausesWhileARealStandbyIsBehind() {
        Postgres primary = ownServer("-c fsync=off");
        db.jobs("j", 20, "n1");
        db.close();
        HostDb standby = own(new HostDb(own(primary.standby()), db.name));
        until(() -> db.count("pg_stat_replication where state = 'streaming'") == 1);
        standby.sql("select pg_wal_replay_pause()");
        until(() -> {
            db.sql("update organization set name = name");
            return db.count("pg_stat_replication where replay_lag > '600 ms'") == 1;
        });

        assertThat(startAndAwaitReplica().after(Duration.ofMinutes(24)).outcome())
                .isEqualTo("exit 0, max-duration: 0 deleted, 0 skipped, 0 failed");

        Running interrupted = startAndAwaitReplica();
        cli("pause").ok();
        assertThat(interrupted.result().outcome()).startsWith("exit 0, paused: 0 deleted");
        cli("resume").ok();
        interrupted = startAndAwaitReplica();
        store("grace=25h");
        assertThat(interrupted.result().outcome()).startsWith("exit 0, settings-changed: 0 deleted");

        Running sweep = startAndAwaitReplica();
        assertThat(db.count("ingest_job")).isEqualTo(20);
        assertThat(cli("status --json").at("lastSuccessAt")).isEqualTo("null");
        assertThat(cli("doctor --max-replica-lag 1s").out()).containsPattern("replicas +ok +walreceiver at 127.0.0.1");
        standby.sql("select pg_wal_replay_resume()");
        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 20 deleted, 0 skipped, 0 failed");
    }

    private Running startAndAwaitReplica() {
        int logged = log().length();
        Running sweep = start("sweep --json --max-replica-lag 500ms");
        until(() -> log().substring(logged).contains("waiting: a replica is"));
        return sweep;
    }

    @Test
    void aRoleThatCannotSeeTheLagIsToldSo() {
        db.job("j1", "n1");
        String role =
                role("grant all on all tables in schema public to ROLE; create schema ingest_gc authorization ROLE");

        Result refused = sweep("--max-replica-lag 1s");

        assertThat(refused.exit()).isEqualTo(3);
        assertThat(refused.err()).contains("cannot see replica lag");
        assertThat(cli("doctor --max-replica-lag 1s").out()).contains("grant pg_read_all_stats to " + role);
        db.sql("grant pg_read_all_stats to " + role);
        assertThat(sweep("--max-replica-lag 1s").number("deleted")).isOne();
    }
}
