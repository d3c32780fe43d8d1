package ingestgc.run;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import org.junit.jupiter.api.Test;

class LeaseTest extends Scenario {
    @Test
    void statusShowsTheRunInProgressHoweverManyHaveEndedSinceItBegan() {
        db.job("slow", "n1");
        HostDb stall = stallDeletes();
        Running sweep = start("sweep");
        awaitStalledDelete();
        db.sql("""
                insert into ingest_gc.run (id, finished_at, stop, kept_until)
                select gen_random_uuid(), now(), 'busy', now() + '1 day' from generate_series(1, 12)""");

        assertThat(cli("status --json").ok().at("running/state", "lastRun/stop"))
                .isEqualTo("running busy");

        stall.sql("commit");
        sweep.result().ok();
    }

    @Test
    void aRunWithoutTheLeaseIsNeverStoredUnfinished() {
        cli("pause").ok();
        Hold end = proxy().hold(Statement.FINISH_RUN);
        Running sweep = start("sweep");

        assertThat(end.await(() -> db.count("ingest_gc.run"))).isZero();

        sweep.result().ok();
        assertThat(db.sql("select stop from ingest_gc.run")).containsExactly("paused");
    }

    private static final String TAKE_OVER =
            "update ingest_gc.lease set holder = gen_random_uuid(), expires_at = now() + interval '1 hour'";

    @Test
    void aSecondRunSeesTheLeaseRenewedCollectsNothingAndStillDelivers() {
        db.jobs("j", 3, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Running first = start("sweep --json --max-rate 0.001");
        until(() -> db.count("ingest_job") == 2);

        Result second = sweep();

        assertThat(second.outcome()).isEqualTo("exit 0, busy: 0 deleted, 0 skipped, 0 failed");
        assertThat(second.at("webhooks/delivered")).isEqualTo("1");
        assertThat(cli("status --json").at("running/state", "running/deleted", "lastRun/stop", "lastSuccessAt"))
                .isEqualTo("running 1 busy null");
        first.stop();
        assertThat(cli("status --json").at("running", "lastRun/stop", "lastRun/deleted"))
                .isEqualTo("null interrupted 1");
    }

    @Test
    void aLeaseThatIsNotRenewedIsWaitedForAndTakenOver() {
        db.job("j1", "n1");
        cli("migrate").ok();
        db.sql(TAKE_OVER);
        Running sweep = start("sweep --json");
        until(() -> log().contains("another run holds the lease"));
        assertSurvivors("j1");

        db.sql("update ingest_gc.lease set expires_at = now()");

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void theLeaseIsFreedBeforeTheWebhooksAreSent() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.HANG));
        start("sweep");

        until(() -> receiver.requests().size() == 1);

        assertThat(db.sql("select holder from ingest_gc.lease")).containsExactly("null");
        assertThat(cli("status --json").at("lastRun/state")).isEqualTo("finished");
    }

    @Test
    void aHolderWhoseLeaseLapsedUntakenGoesOnAndRenewsIt() {
        db.jobs("j", 3, "n1");
        Running sweep = start("sweep --json --max-rate 1");
        until(() -> db.count("ingest_job") == 2);

        db.sql("update ingest_gc.lease set expires_at = now() - interval '1 hour'");

        until(() -> db.count("ingest_gc.lease where expires_at > now()") == 1);
        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 3 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aHolderThatLostTheLeaseStopsAtItsNextBatchAndLeavesTheLeaseAlone() {
        db.jobs("j", 3, "n1");
        Hold secondBatch = proxy().hold(Statement.DELETE, () -> db.count("ingest_job") == 2);
        Running sweep = start("sweep --json --batch-size 1");
        secondBatch.await();

        db.sql(TAKE_OVER);
        secondBatch.release();

        assertThat(sweep.result().outcome()).isEqualTo("exit 1, error: 1 deleted, 0 skipped, 0 failed");
        assertThat(db.count("ingest_gc.lease where holder is not null and expires_at > now() + interval '50 minutes'"))
                .isOne();
    }

    @Test
    void aHolderThatLostTheLeaseCannotMoveTheCursor() {
        db.jobs("j", 3, "n1");
        Hold move = proxy().hold(Statement.MOVE_CURSOR);
        Running sweep = start("sweep --json --max-jobs 1");
        move.await();

        db.sql(TAKE_OVER);
        move.release();

        assertThat(sweep.result().at("error")).contains("another run has taken it");
        assertThat(db.count("ingest_gc.cursor")).isZero();
    }
}
