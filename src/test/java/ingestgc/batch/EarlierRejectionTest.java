package ingestgc.batch;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import org.junit.jupiter.api.Test;

/** How a run reports a job that the server rejected in an earlier run. */
class EarlierRejectionTest extends Scenario {
    @Test
    void theJobIsSkippedIfAPauseComesFirstAndFailsOnceItIsTriedAgain() {
        beforeEachDelete("""
                if old.id = 'bad' then raise 'vetoed'; end if;
                insert into ingest_gc.hold (kind, id, who) values ('everything', '', 'operator')""");
        db.job("bad", "n1");
        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 0 deleted, 0 skipped, 1 failed");

        db.job("pauses", "n1");
        assertThat(sweep().outcome()).isEqualTo("exit 0, paused: 1 deleted, 1 skipped, 0 failed");

        cli("resume").ok();
        assertThat(sweep().outcome()).isEqualTo("exit 1, complete: 0 deleted, 0 skipped, 1 failed");
        assertSurvivors("bad");
    }
}
