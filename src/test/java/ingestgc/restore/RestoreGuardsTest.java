package ingestgc.restore;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the locks and conditions of {@code sql/restore.sql}, against changes that come after a job was looked up. */
class RestoreGuardsTest extends Scenario {
    /** Collects j1, and counts every later attempt to insert it, including those that are rolled back. */
    @BeforeEach
    void collectOneJob() {
        db.job("j1", "n1");
        db.sql("update ingest_job set name = 'first'");
        sweep().ok();
        db.sql("""
                create sequence inserts minvalue 0 start 0;
                select nextval('inserts');
                create function count_insert() returns trigger language plpgsql as $$ begin
                    perform nextval('inserts'); return new; end $$;
                create trigger count_insert before insert on ingest_job for each row
                when (new.id is distinct from 'newer') execute function count_insert()""");
    }

    private long insertsTried() {
        return db.number("select last_value from inserts");
    }

    /** Runs {@code body} in a trigger after each job is inserted. The trigger is declared as deferred. */
    private void afterEachInsert(String body) {
        db.sql("create function hook() returns trigger language plpgsql as $$ begin " + body + "; return null; end $$;"
                + "create constraint trigger hook after insert on ingest_job initially deferred"
                + " for each row execute function hook()");
    }

    /** Stalls each insert of a job until the returned session commits. */
    private HostDb stallInserts() {
        afterEachInsert(STALL);
        return host("select pg_advisory_xact_lock(1)");
    }

    /** Restores j1, and commits {@code change} after the job has been looked up and before its batch starts. */
    private Result restoreDespite(String change) {
        Hold batch = proxy().hold(Statement.RESTORE);
        Running restore = start("restore --json --since 1h");
        batch.await(() -> db.sql(change));
        return restore.result();
    }

    @Test
    void nothingIsRestoredOnceANewerReleaseHasUpgradedTheSchema() {
        Result result = restoreDespite("insert into ingest_gc.migration (version) values (999)");

        assertThat(result.exit()).isEqualTo(3);
        assertThat(result.out() + result.err()).contains("use a newer ingest-gc");
        assertThat(insertsTried()).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"namespace", "organization"})
    void aTeardownThatBeginsWhileTheInsertRunsUndoesIt(String owner) {
        HostDb gate = stallInserts();
        Running restore = start("restore --json j1");
        awaitStalledDelete();

        db.sql("update " + owner + " set status = 'DELETING'");
        gate.sql("commit");

        assertNotRestored(restore.result(), "namespace-gone");
        assertThat(db.count(HostDb.COPIES)).isOne();
    }

    private void assertNotRestored(Result restore, String reason, String... survivors) {
        assertSurvivors(survivors);
        assertThat(restore.at("restored", "notRestored/0/reason")).isEqualTo("0 " + reason);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            namespace-gone   | update namespace set status = 'DELETING'
            namespace-gone   | update organization set status = 'DELETING'
            no-copy          | update ingest_gc.collected_job set fields = null, restorable_until = null
            already-restored | update ingest_gc.collected_job set restored_at = now()
            """)
    void noInsertIsTriedForAJobThatStoppedBeingRestorable(String reason, String change) {
        assertNotRestored(restoreDespite(change), reason);
        assertThat(insertsTried()).isZero();
    }

    @Test
    void aNamespaceThatMovedIsNotCountedAgainstItsOldOrganization() {
        db.namespace("n2", "o2");

        restoreDespite("update namespace set \"organizationId\" = 'o2'");

        assertThat(db.drift()).isEmpty();
    }

    @Test
    void aJobWhoseExternalIdWasJustTakenKeepsItsCopyAndFailsNoBatch() {
        db.job("newer", "n1");

        Result result = restoreDespite("update ingest_job set \"externalId\" = 'x-j1'");

        assertNotRestored(result, "external-id-taken", "newer");
        assertThat(db.count(HostDb.COPIES + " and restored_at is null")).isOne();
        assertThat(db.count("ingest_gc.batch where jobs = '{}'")).isOne();
    }

    @Test
    void aValueFollowsAColumnThatIsRenamedJustBeforeTheBatch() {
        restoreDespite("alter table ingest_job rename name to title; alter table ingest_job add name text")
                .ok();

        assertThat(db.sql("select title, name from ingest_job")).containsExactly("first null");
    }

    @Test
    void onlyTheLatestOfTwoCopiesIsUsed() {
        cli("restore j1 --set name=second").ok();
        moveClock("2 days");
        sweep().ok();

        cli("restore j1").ok();

        assertThat(db.sql("select name from ingest_job")).containsExactly("second");
        assertThat(db.count(HostDb.COPIES + " and 'first' = any(fields)")).isOne();
    }

    /** A restore erases copies and webhook bodies, so a hold must not return while one could still miss it. */
    @Test
    void aBatchLocksNoCounterWhileATriggerRunsAndAHoldWaitsForIt() {
        HostDb gate = stallInserts();
        Running restore = start("restore j1");
        awaitStalledDelete();

        db.sql("select from namespace, organization for no key update nowait");
        Running hold = start("hold o1");
        until(() -> db.count("pg_locks where locktype = 'advisory' and not granted and database ="
                                + " (select oid from pg_database where datname = current_database())")
                        > 0
                || hold.future().isDone());

        assertThat(hold.future()).isNotDone();
        gate.sql("commit");
        List.of(restore, hold).forEach(command -> command.result().ok());
    }

    @ParameterizedTest
    @CsvSource({"namespace, n1", "organization, o1"})
    void aLockedCounterIsWaitedForOnlyBeforeAnyJobIsInserted(String owner, String id) {
        db.sql("create table awaited (owner text)");
        afterEachInsert("insert into awaited values (current_setting('ingest_gc.awaited'))");
        HostDb host = host("update " + owner + " set name = 'locked'");
        Running restore = start("restore j1");

        until(() -> db.count("pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'") > 0
                || restore.future().isDone());
        host.sql("commit");

        restore.result().ok();
        assertSurvivors("j1");
        assertThat(db.sql("select owner::text[] from awaited")).containsExactly("{" + owner + "," + id + "}");
    }

    private void assertGivesUpBeforeAnyInsert(String lock) {
        HostDb other = host(lock);
        assertThat(cli("restore j1 --recovery-budget 1ms").err()).as(lock).contains("an ingest_gc row is locked");
        assertThat(insertsTried()).as(lock).isZero();
        other.close();
    }

    @Test
    void aLockedRowOfOursIsMetBeforeAnyJobIsInserted() {
        db.pendingDeliveries("w1", 1);
        db.sql("update ingest_gc.event set job_id = 'j1'");

        for (String table : List.of("collected_job", "event", "delivery")) {
            assertGivesUpBeforeAnyInsert("select from ingest_gc." + table + " for update");
        }
    }

    /** The server logs every wait for a lock that outlasts {@code deadlock_timeout}, and names the block that waits. */
    @Test
    void aBatchWaitsNeitherForATableNorForAnInsertOfAgentsets() {
        Postgres server = ownServer("-c fsync=off -c log_lock_waits=on -c deadlock_timeout=20ms");
        collectOneJob();

        for (String table : List.of(
                "ingest_job",
                "namespace",
                "organization",
                "ingest_gc.batch",
                "ingest_gc.collected_job",
                "ingest_gc.hold")) {
            assertGivesUpBeforeAnyInsert("lock table " + table + " in share mode");
        }
        host("""
                insert into ingest_job (id, "namespaceId", "externalId", payload, "updatedAt")
                values ('newer', 'n1', 'x-j1', '{}', now())""");
        assertThat(cli("restore --json j1").at("restored")).isEqualTo("0");

        assertThat(server.log().lines()).noneMatch(line -> line.contains("inline_code_block"));
    }
}
