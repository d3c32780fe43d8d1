package ingestgc.erase;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ErasureTest extends Scenario {
    private void daysPass(int days) {
        moveClock(days + " days");
    }

    /** Which of our tables hold this text. */
    private List<String> holding(String text) {
        return db.sql("select tablename from pg_tables where schemaname = 'ingest_gc' order by 1").stream()
                .filter(table -> db.count("ingest_gc." + table + " t where t::text like '%" + text + "%'") > 0)
                .toList();
    }

    @Test
    void aCopyLastsForItsOwnWindowWhateverALaterRunIsGiven() {
        db.job("week", "n1");
        sweep().ok();
        db.job("month", "n1");
        sweep("--undo-window 30d").ok();
        db.job("none", "n1");
        assertThat(sweep("--undo-window 0").at("undo", "deleted")).isEqualTo("false 1");
        assertThat(db.sql("select job_id from " + HostDb.COPIES + " order by 1"))
                .containsExactly("month", "week");

        daysPass(8);
        assertThat(cli("restore week --json").at("notRestored/0/reason")).isEqualTo("no-copy");
        sweep("--history 1d").ok();

        assertThat(db.sql("select job_id from " + HostDb.COPIES)).containsExactly("month");
        cli("restore month").ok();
    }

    @Test
    void aRunWithoutHistoryKeepsWhatWasStoredUnderALongerOne() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.job("long", "n1");
        String run = sweep("--history 365d").at("runId");
        db.job("short", "n1");
        sweep().ok();
        daysPass(100);

        sweep("--namespace n1").ok();

        assertThat(cli("history --json").json().findValuesAsString("id")).containsExactly("long");
        assertThat(db.sql("select job_id from ingest_gc.event")).containsExactly("long");
        assertThat(cli("status").out()).contains(run);
        sweep("--history 60d").ok();
        assertThat(db.count("ingest_gc.collected_job") + db.count("ingest_gc.event"))
                .isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"namespace", "organization"})
    void aDayAfterItsOwnerWentNothingOfAJobsContentIsLeft(String owner) {
        db.namespace("n2", "o2").job("other", "n2");
        db.job("j1", "n1");
        db.sql("update ingest_job set name = 'private', \"externalId\" = 'private' where id = 'j1'");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.endpoint("w2", "o1", receiver.on("/gone", Receiver.status(410)));
        sweep().ok();
        db.sql("delete from " + owner + " where id in ('n1', 'o1')");
        sweep().ok();
        assertThat(holding("private")).containsExactly("collected_job", "event");

        daysPass(1);
        sweep().ok();

        assertThat(holding("private")).isEmpty();
        assertThat(deliveries()).containsExactly("delivered 1", "cancelled 1 its namespace was deleted");
        assertThat(cli("history --json --organization o1")
                        .at("jobs/0/id", "jobs/0/externalId", "jobs/0/restorableUntil"))
                .isEqualTo("j1 null null");
        cli("restore other").ok();
    }

    @Test
    void anOwnerThatIsBackWithinTheDayLosesNothing() {
        db.job("j1", "n1");
        sweep().ok();
        db.sql("delete from organization");
        sweep().ok();
        db.namespace("n1", "o1");
        daysPass(2);
        sweep().ok();

        assertThat(holding("x-j1")).containsExactly("collected_job");
        assertThat(cli("restore --json j1").ok().at("restored")).isEqualTo("1");
        assertSurvivors("j1");
    }

    @Test
    void forgettingDropsABodyOnlyWhenNoOtherDeliveryNeedsIt() {
        db.job("j1", "n1");
        List.of("w1", "w2").forEach(id -> db.endpoint(id, "o1", receiver.on("/", Receiver.status(410))));
        sweep().ok();

        cli("forget --endpoint w1").ok();
        assertThat(db.count("ingest_gc.event where body is not null")).isOne();
        cli("forget --endpoint w2").ok();
        assertThat(db.count("ingest_gc.event where body is not null")).isZero();
    }

    @Test
    void pruningThatIsTooSlowShrinksAndPruningThatFailsStopsNothing() {
        db.jobs("j", 300, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();
        daysPass(40);
        db.sql("""
                create function slow() returns trigger language plpgsql as $$ begin
                    if (select count(*) from gone) > 50 then raise query_canceled; end if; return null; end $$;
                create trigger slow after delete
                    on ingest_gc.delivery referencing old table as gone execute function slow();
                create function broken() returns trigger language plpgsql as $$ begin raise 'broken'; end $$;
                create trigger broken before delete on ingest_gc.hold execute function broken()""");
        db.job("new", "n1");

        Result result = sweep();

        assertThat(result.outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(result.err()).contains("pruning holds failed");
        assertThat(deliveries()).containsExactly("delivered 1");
    }

    @ParameterizedTest
    @CsvSource({"o1, j1 j2", "n1, j1 j2", "job_j1, j1"})
    void aHoldPreservesTheCopiesAndHistoryThatItCovers(String id, String preserved) {
        db.namespace("n2", "o2").job("other", "n2");
        List.of("j1", "j2").forEach(job -> db.job(job, "n1"));
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();
        cli("hold " + id).ok();

        daysPass(40);
        sweep().ok();

        assertThat(db.sql("select job_id from " + HostDb.COPIES + " order by 1"))
                .containsExactly(preserved.split(" ", -1));
        assertThat(db.sql("select job_id from ingest_gc.event order by 1")).containsExactly(preserved.split(" ", -1));
        assertThat(cli("history --json").json().findValuesAsString("id")).containsExactly(preserved.split(" ", -1));
        assertThat(cli("explain j1").out()).contains("for as long as it is on hold");
        assertThat(cli("restore --json --dry-run j1").ok().at("restored")).isEqualTo("1");
        cli("release " + id).ok();
        sweep().ok();
        assertThat(holding("j1")).isSubsetOf("action");
    }

    @ParameterizedTest
    @ValueSource(strings = {"o1", "n1", "j1"})
    void aHoldOutlastsTheDeletionOfItsOwnerAndCanBePlacedAfterIt(String id) {
        db.job("j1", "n1");
        sweep().ok();
        db.sql("delete from organization");
        sweep().ok();
        cli("hold " + id).ok();

        daysPass(2);
        sweep().ok();

        assertThat(holding("x-j1")).containsExactly("collected_job");
        cli("release " + id).ok();
        sweep().ok();
        assertThat(holding("x-j1")).isEmpty();
    }

    @Test
    @Tag("slow")
    void manyHeldRecordsKeepNoOthersFromBeingErased() {
        db.namespace("n2", "o2").jobs("held", 2_100, "n2");
        db.endpoint("w2", "o2", receiver.url("/"));
        sweep("--batch-size 15").ok();
        db.jobs("free", 5, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();
        cli("hold o2").ok();
        db.sql("update ingest_gc.delivery set kept_until = now(); update ingest_gc.collected_job"
                + " set restorable_until = now()");

        daysPass(40);
        sweep().ok();

        assertThat(holding("free0")).isEmpty();
        assertThat(List.of(db.count(HostDb.COPIES), db.count("ingest_gc.delivery")))
                .containsOnly(2_100L);
    }

    private HostDb stallPruning() {
        db.sql("""
            create function stall() returns trigger language plpgsql as $$ begin
                while not pg_try_advisory_xact_lock_shared(1) loop perform pg_sleep(0.002); end loop; return null;
                    end $$;
            create trigger stall after delete on ingest_gc.delivery execute function stall()""");
        return host("select pg_advisory_xact_lock(1)");
    }

    @Test
    void aPauseStopsPruningAtItsNextStep() {
        cli("migrate").ok();
        db.sql("""
            insert into ingest_gc.delivery (event_id, endpoint_id, state, finished_at, kept_until)
            select n, 'w1', 'delivered', '2020-01-01', '2020-02-01' from generate_series(1, 9000) n""");
        HostDb gate = stallPruning();
        Running sweep = start("sweep --json");
        awaitStalledDelete();

        Running pause = start("pause");
        awaitBlockedSession();
        gate.sql("commit");
        pause.result().ok();

        assertThat(db.count("ingest_gc.delivery")).isEqualTo(7_000);
        sweep.result().ok();
        assertThat(db.count("ingest_gc.delivery")).isEqualTo(7_000);
    }

    @Test
    void twoRunsThatPruneAtOnceLeaveNoBody() {
        db.job("j1", "n1");
        List.of("w1", "w2").forEach(id -> db.endpoint(id, "o1", receiver.url("/")));
        sweep().ok();
        db.sql("update ingest_gc.delivery set finished_at = '2020-01-01', kept_until = '2020-02-01'"
                + " where endpoint_id = 'w1'; delete from ingest_gc.collected_job");
        HostDb gate = stallPruning();
        Running first = start("sweep --json");
        awaitStalledDelete();
        db.sql("update ingest_gc.delivery set finished_at = '2020-01-01', kept_until = '2020-02-01'"
                + " where endpoint_id = 'w2'");

        Running second = start("sweep --json --webhooks off");
        until(() -> second.future().isDone()
                || db.count("pg_stat_activity where datname = current_database()"
                                + " and wait_event_type in ('Lock', 'Timeout')")
                        > 1);
        assertThat(second.future()).as("it leaves the task to the first").isDone();
        gate.sql("commit");
        first.result().ok();

        sweep().ok();
        assertThat(db.count("ingest_gc.event")).isZero();
    }

    @Test
    void nothingOfADeletedCustomerOrARemovedWatchIsKeptForEver() {
        db.namespace("n2", "o2").job("j2", "n2");
        db.job("young", "n1", "COMPLETED", "0");
        db.sql(read("sql/watch.sql"));
        store("organization=o2");
        sweep().ok();
        cli("settings unset organization --yes").ok();
        assertThat(holding("o2")).contains("listed", "owner");
        assertThat(holding("young")).containsExactly("noted");
        db.sql("delete from organization;" + read("sql/unwatch.sql"));

        daysPass(40);
        sweep().ok();

        assertThat(holding("o2")).as("only the audit trail is kept for ever").containsExactly("action");
        assertThat(holding("young")).isEmpty();
    }

    @Test
    void aFailedErasureFailsTheRunAndShowsInTheMetrics(@TempDir Path folder) {
        environment.put("INGEST_GC_METRICS_FILE", folder.resolve("m").toString());
        db.job("j1", "n1");
        sweep().ok();
        daysPass(8);
        db.sql("""
            create function broken() returns trigger language plpgsql as $$ begin raise 'broken'; end $$;
            create trigger broken before update on ingest_gc.collected_job for each row execute function broken()""");

        Result failed = sweep();

        assertThat(failed.exit()).isOne();
        assertThat(failed.at("error")).contains("erasing expired copies failed");
        assertThat(folder.resolve("m"))
                .content()
                .contains("last_run_failed 1.0")
                .containsPattern("overdue_copy_age_seconds 864\\d\\d");
        db.sql("drop trigger broken on ingest_gc.collected_job");
        sweep().ok();
        assertThat(folder.resolve("m")).content().contains("overdue_copy_age_seconds 0.0");
    }

    @Test
    void aJobsHoldKeepsNothingElseOfItsDeletedNamespace() {
        db.job("held", "n1");
        db.job("neighbour", "n1");
        db.sql("update ingest_job set name = 'x-' || id");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410)));
        sweep().ok();
        cli("hold held").ok();
        db.sql("delete from namespace");
        sweep().ok();

        daysPass(2);
        sweep().ok();

        assertThat(holding("x-neighbour")).isEmpty();
        assertThat(holding("x-held")).containsExactly("collected_job", "event");
        cli("release held").ok();
        sweep().ok();
        assertThat(holding("x-held")).isEmpty();
    }

    @Test
    void aHeldBodyThatOutlivedItsHistoryIsErasedAfterItsRelease() {
        db.job("j1", "n1");
        db.sql("update ingest_job set name = 'private'");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410)));
        sweep().ok();
        daysPass(40);
        sweep().ok();
        cli("hold j1").ok();
        db.sql("delete from namespace");
        sweep().ok();
        daysPass(2);
        sweep().ok();
        assertThat(holding("private")).containsExactly("event");

        cli("release j1").ok();
        sweep().ok();

        assertThat(holding("private")).isEmpty();
    }

    @Test
    void anOutageDuringErasingIsRiddenOutLikeAnyOther() {
        Proxy proxy = proxy();

        db.job("j1", "n1");
        proxy.loseCommit(Statement.EXPIRE_COPIES, Proxy.Loss.BEFORE, 6);

        assertThat(sweep().ok().at("recoveries/succeeded", "recoveries/exhausted"))
                .isEqualTo("1 0");
    }

    @Test
    void heldRecordsOfADeletedNamespaceAreNotReadAgainUntilTheHoldsChange() {
        db.jobs("j", 3_000, "n1");
        sweep().ok();
        db.sql("insert into ingest_gc.hold (kind, id, who) select 'job', job_id, 'counsel'"
                + " from ingest_gc.collected_job where job_id !~ '[1-3]$'");
        db.sql("delete from namespace");
        sweep().ok();
        daysPass(40);
        sweep().ok();
        assertThat(List.of(db.count(HostDb.COPIES), db.count("ingest_gc.collected_job")))
                .containsOnly(2_100L);

        Proxy proxy = proxy();
        List<Proxy.Hold> reads =
                List.of(proxy.hold(Statement.REVIEW_PRESERVED), proxy.hold(Statement.FIND_JOBS_TO_ERASE));
        sweep().ok();
        assertThat(db.count("ingest_gc.collected_job where not preserved")).isZero();
        assertThat(reads).noneMatch(Proxy.Hold::wasReached);

        proxy.forgetRules();
        db.sql("delete from ingest_gc.hold where id > 'j00010'");
        sweep().ok();
        assertThat(db.count("ingest_gc.collected_job")).isEqualTo(7);
    }
}
