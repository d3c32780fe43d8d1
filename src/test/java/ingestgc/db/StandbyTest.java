package ingestgc.db;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A report counts only what the synchronous standby has. */
@Tag("slow")
class StandbyTest extends Scenario {
    private Postgres primary;
    private Proxy proxy;

    /** A command, the statement with which it changes Agentset's rows, and the field that counts its changes. */
    enum Change {
        SWEEP("sweep", Statement.DELETE, "deleted"),
        RESTORE("restore gone --hold", Statement.RESTORE, "restored"),
        FIX("reconcile --fix --namespace n2", Statement.FIX_JOBS, "fixed");

        private final String command;
        private final Statement statement;
        private final String field;

        Change(String command, Statement statement, String field) {
            this.command = command;
            this.statement = statement;
            this.field = field;
        }
    }

    @BeforeEach
    void oneOfEachChangeToMake() {
        primary = ownServer("-c fsync=off");
        db.job("gone", "n1");
        sweep().ok();
        db.job("j1", "n1");
        db.namespace("n2", "o2").sql("update namespace set \"totalIngestJobs\" = 7 where id = 'n2'");
    }

    private List<String> synchronousStandby(String name) {
        db.sql("alter system set synchronous_standby_names = '" + name + "'");
        db.sql("select pg_reload_conf()");
        // The checkpointer tells the other sessions that there is one.
        return db.sql("select pg_sleep(0.2); checkpoint");
    }

    /** Starts the command with a real standby, and stops that just before the change. */
    private Running startAndCutOff(Postgres standby, Change change, String flags) {
        synchronousStandby("*");
        proxy = proxy();
        Hold statement = proxy.hold(change.statement);
        Running running = start(change.command + " --json --webhooks off" + flags);
        statement.await(() -> {
            standby.down("immediate");
            return true;
        });
        return running;
    }

    private Postgres standby() {
        db.close();
        return own(primary.standby());
    }

    private void awaitWaitForStandby() {
        until(() -> db.count("pg_stat_activity where wait_event = 'SyncRep'") > 0
                && db.count("ingest_gc.batch where outcome = 'committed'") == 2);
    }

    @ParameterizedTest
    @EnumSource
    void whatAFailoverLostIsNotCounted(Change change) {
        Postgres standby = standby();
        Running running = startAndCutOff(standby, change, "");
        awaitWaitForStandby();
        db.sql("set synchronous_commit = off; select from namespace, organization, ingest_job for update nowait");

        primary.down("immediate");
        standby.up();
        own(new HostDb(standby, db.name)).sql("select pg_promote()");
        proxy.lead(standby);

        Result result = running.result();
        assertThat(result.exit() + " " + result.at(change.field))
                .as(result.err())
                .isEqualTo("1 0");
        assertThat(result.err()).contains("the database no longer has them");
    }

    @Test
    void aStandbyThatComesBackConfirmsTheChange() {
        Postgres standby = standby();
        Running running = startAndCutOff(standby, Change.RESTORE, "");
        awaitWaitForStandby();

        standby.up();

        assertThat(running.result().ok().at("restored")).isEqualTo("1");
    }

    @Test
    void aCancelledWaitConfirmsNothing() {
        Running running = startAndCutOff(standby(), Change.RESTORE, " --recovery-budget 1s");

        until(() -> {
            db.sql("select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'");
            return running.future().isDone();
        });

        Result result = running.result();
        assertThat(result.exit() + " " + result.at("restored")).isEqualTo("1 0");
        assertThat(result.at("error")).contains("unknown whether the synchronous standby has them");
    }
}
