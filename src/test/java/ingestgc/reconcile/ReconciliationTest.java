package ingestgc.reconcile;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ReconciliationTest extends Scenario {

    @BeforeEach
    void drift() {
        db.namespace("n2", "o2").jobs("j", 5, "n1");
        db.sql("update namespace set \"totalIngestJobs\" = 7, \"totalDocuments\" = 9 where id = 'n1';"
                + "update organization set \"totalIngestJobs\" = -1 where id = 'o2'");
    }

    @Test
    @Tag("unmigrated")
    void withoutFixItListsAndWritesNothing() {
        assertThat(cli("reconcile --json").ok().at("drifted")).isEqualTo("""
                [{"kind":"namespace","id":"n1","counter":"totalIngestJobs","stored":7,"actual":5},\
                {"kind":"organization","id":"o2","counter":"totalIngestJobs","stored":-1,"actual":0}]""");
        assertThat(db.drift()).hasSize(2);
        assertThat(db.count("pg_namespace where nspname = 'ingest_gc'")).isZero();
    }

    @Test
    void aFixKeepsToTheSelectionAndTouchesNothingElse() {
        assertThat(cli("reconcile --fix --namespace n1").ok().out()).contains("Fixed: 1");

        assertThat(db.drift()).containsExactly("o2 -1 0");
        assertThat(db.sql("select \"totalDocuments\", \"updatedAt\" from namespace where id = 'n1'"))
                .containsExactly("9 2024-01-01 00:00:00");
    }

    @Test
    void aCounterThatTheServerWillNotChangeStopsNoOther() {
        db.sql("alter table namespace add check (\"totalIngestJobs\" <> 5)");

        Result result = cli("reconcile --fix --json");

        assertThat(result.exit()).isOne();
        assertThat(result.at("fixed", "error")).isEqualTo("1 not all counters were fixed");
        assertThat(db.drift()).containsExactly("n1 7 5");
        assertThat(db.sql("select result from ingest_gc.action"))
                .singleElement()
                .asString()
                .contains("Fixed: 1.", "Failed: not all");
    }

    @Test
    void aFixNeverKeepsACounterLockedBetweenTwoMessages() {
        Hold lateCommit = proxy().hold(
                        Statement.LONE_COMMIT,
                        () -> db.count("(select from namespace for no key update skip locked) free") < 2);

        cli("reconcile --fix --namespace n1 --recovery-budget 1s").ok();

        assertThat(lateCommit.wasReached()).isFalse();
        assertThat(db.drift()).containsExactly("o2 -1 0");
    }

    @Test
    void aFixIsExactWhileTheHostCreatesAndDeletesJobs() {
        Hold fix = proxy().hold(Statement.FIX_JOBS);
        Running reconcile = start("reconcile --fix");
        fix.await();

        db.jobs("new", 3, "n1");
        HostDb host = host(HostDb.deleteJob("j00001"));
        fix.release();
        awaitBlockedSession();
        host.sql("commit");

        reconcile.result().ok();
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void aSecondFixWaitsForTheFirstAndFindsNothingLeft() {
        Hold snapshot = proxy().hold(Statement.COMPARE_COUNTERS);
        Running first = start("reconcile --fix --json");
        snapshot.await();
        Running second = start("reconcile --fix --json");
        until(() -> log().contains("another run holds the lease"));
        for (int renewals = 0; renewals < 2; renewals++) {
            List<String> expiry = db.sql("select expires_at from ingest_gc.lease");
            until(() -> !db.sql("select expires_at from ingest_gc.lease").equals(expiry));
        }

        snapshot.release();

        assertThat(first.result().at("fixed") + " " + second.result().at("fixed"))
                .isEqualTo("2 0");
        assertThat(second.result().err()).containsOnlyOnce("holds the lease");
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void aFixThatLostTheLeaseAddsNothing() {
        Hold snapshot = proxy().hold(Statement.COMPARE_COUNTERS);
        Running reconcile = start("reconcile --fix --json");
        snapshot.await();

        db.sql("update ingest_gc.lease set holder = gen_random_uuid()");
        snapshot.release();

        assertThat(reconcile.result().exit()).isOne();
        assertThat(db.drift()).hasSize(2);
    }

    @ParameterizedTest
    @EnumSource
    void aLostCommitAddsTheDifferenceOnce(Loss loss) {
        proxy().loseCommit(Statement.FIX_JOBS, loss, 1);

        assertThat(cli("reconcile --fix").ok().err()).contains("trying again");

        assertThat(db.drift()).isEmpty();
    }
}
