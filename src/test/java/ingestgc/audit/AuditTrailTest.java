package ingestgc.audit;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.List;
import org.junit.jupiter.api.Test;

class AuditTrailTest extends Scenario {
    @Test
    void eachCommandThatChangesSomethingIsRecordedWithItsResult() {
        db.jobs("j", 2, "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410)));
        List<String> recorded = List.of(
                "hold o1 --reason legal",
                "release o1",
                "pause",
                "resume",
                "forget 1",
                "retry --all",
                "replay --endpoint w1 --since 1d",
                "restore j00001",
                "erase o1",
                "reconcile --fix",
                "migrate --adopt");
        sweep().ok();

        recorded.forEach(command -> cli(command).ok());
        List.of("sweep", "deliver", "migrate", "reconcile", "erase o1 --dry-run", "status")
                .forEach(command -> cli(command).ok());

        assertThat(db.sql("select trim(command || ' ' || arguments) from ingest_gc.action"
                        + " where result <> '' order by at"))
                .isEqualTo(recorded);
        Result status = cli("status --json");
        assertThat(status.at("actions/2/command", "actions/2/arguments", "actions/2/result"))
                .isEqualTo("erase o1 Jobs whose records were erased: 2. Preserved by a hold: 0.");
        assertThat(status.at("actions/0/who"))
                .startsWith(System.getProperty("user.name") + "@")
                .endsWith(" as postgres");
        assertThat(cli("status").out()).contains("reconcile --fix").doesNotContain("--reason legal");
        assertThat(cli("status --all").out()).contains("hold o1 --reason legal");
    }

    @Test
    void aFailureIsRecordedButNoCredentialOrCustomersValue() {
        db.job("j1", "n1");
        sweep().ok();

        cli("hold typo --pushgateway http://u:hunter2@127.0.0.1");
        cli("restore j1 typo --set name=hunter2 --set=error=hunter2");

        assertThat(db.sql("select arguments, result from ingest_gc.action order by at"))
                .containsExactly(
                        "typo --pushgateway *** Failed: no organization, namespace or job has the id typo",
                        "j1 typo --set name=*** --set=error=*** Restored: 1. Already present: 0. Not restored: 1."
                                + " Exit code 1.");
    }

    @Test
    void theEntryIsThereBeforeTheCommandChangesAnything() {
        cli("migrate").ok();
        Proxy.Hold insert = proxy().hold(Statement.PLACE_HOLD);
        Running hold = start("hold o1");

        assertThat(insert.await(() -> db.sql("select command, result from ingest_gc.action")))
                .containsExactly("hold null");
        hold.result().ok();
    }

    @Test
    void jsonHasALongCommandWholeAndTheTableMarksWhereItIsCut() {
        db.jobs("j", 300, "n1");
        String ids = String.join(" ", db.survivors());

        cli("hold " + ids).ok();

        assertThat(cli("status --json").at("actions/0/arguments")).isEqualTo(ids);
        assertThat(cli("status").out()).contains("hold j00001 j00002", "...").doesNotContain("j00299 j00300");
    }
}
