package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The host changes j1, or its owners, while a sweep is after j1 and j2. Each race holds one side still. */
class RaceTest extends Scenario {
    enum Change {
        DOCUMENT(HostDb.insertDocument("j1"), 1, "j1"),
        STATUS("update ingest_job set status = 'DELETING' where id = 'j1'", 1, "j1"),
        FRESH("update ingest_job set \"updatedAt\" = now() at time zone 'UTC' where id = 'j1'", 1, "j1"),
        HOST_DELETE(HostDb.deleteJob("j1"), 1, ""),
        NAMESPACE_TEARDOWN("update namespace set status = 'DELETING'", 0, "j1 j2"),
        ORGANIZATION_TEARDOWN("update organization set status = 'DELETING'", 0, "j1 j2"),
        ORGANIZATION_DELETE("delete from organization", 0, "");

        final String sql;
        final int deleted;
        final String survivors;

        Change(String sql, int deleted, String survivors) {
            this.sql = sql;
            this.deleted = deleted;
            this.survivors = survivors;
        }
    }

    private Proxy proxy;

    @BeforeEach
    void twoJobs() {
        db.job("j1", "n1");
        db.job("j2", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        proxy = proxy();
    }

    private void assertTheHostWon(Change change, Result result) {
        assertThat(result.outcome())
                .isEqualTo("exit 0, complete: %s deleted, %s skipped, 0 failed"
                        .formatted(change.deleted, 2 - change.deleted));
        assertThat(String.join(" ", db.survivors())).isEqualTo(change.survivors);
        assertThat(db.drift()).isEmpty();
        assertThat(db.count("document")).isEqualTo(change == Change.DOCUMENT ? 1 : 0);
        assertThat(receiver.requests())
                .hasSize(change.deleted)
                .allMatch(request -> request.job().equals("j2"));
        assertThat(result.err()).contains("skipped " + (2 - change.deleted) + " jobs of namespace n1");
    }

    @ParameterizedTest
    @EnumSource
    void aChangeCommittedBetweenTheScanAndTheLockIsRespected(Change change) {
        Hold lock = proxy.hold(Statement.DELETE);
        Running sweep = start("sweep --json");
        lock.await();

        db.sql(change.sql);
        lock.release();

        assertTheHostWon(change, sweep.result());
    }

    @ParameterizedTest
    @EnumSource(names = {"DOCUMENT", "STATUS", "FRESH", "ORGANIZATION_DELETE"})
    void aJobWithAChangeInFlightIsSkippedWithoutWaiting(Change change) {
        HostDb host = host(change.sql);

        Result result = sweep();
        host.sql("commit");

        assertTheHostWon(change, result);
    }

    @ParameterizedTest
    @EnumSource(names = {"HOST_DELETE", "NAMESPACE_TEARDOWN", "ORGANIZATION_TEARDOWN"})
    void aChangeCommittedWhileWeWaitForItsCountersIsRespected(Change change) {
        HostDb host = host(change.sql);
        Running sweep = start("sweep --json");
        awaitBlockedSession();

        host.sql("commit");

        assertTheHostWon(change, sweep.result());
    }

    @ParameterizedTest
    @EnumSource(names = {"NAMESPACE_TEARDOWN", "ORGANIZATION_TEARDOWN"})
    void aTeardownThatBeginsWhileTheDeleteRunsUndoesIt(Change change) {
        HostDb gate = stallDeletes();
        Running sweep = start("sweep --json");
        awaitStalledDelete();
        db.sql(change.sql);
        gate.sql("commit");

        assertTheHostWon(change, sweep.result());
    }

    @ParameterizedTest
    @EnumSource(names = {"DOCUMENT", "STATUS", "FRESH", "HOST_DELETE"})
    void aChangeThatComesAfterOurLocksWaitsAndFindsTheJobGone(Change change) {
        HostDb host = host("select 1");
        HostDb gate = stallDeletes();
        Running sweep = start("sweep --json");
        awaitStalledDelete();

        CompletableFuture<SQLException> refusal =
                beside(() -> catchThrowableOfType(SQLException.class, () -> host.query(change.sql + "; commit")));
        awaitBlockedSession();
        gate.sql("commit");

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 2 deleted, 0 skipped, 0 failed");
        // The document was never committed, and the host is told so. It never loses a deadlock.
        assertThat(refusal.join() == null ? "none" : refusal.join().getSQLState())
                .isEqualTo(change == Change.DOCUMENT ? "23503" : "none");
        assertSurvivors();
    }

    @Test
    void aHostThatHoldsAJobAndThenWantsTheCountersIsNotDeadlocked() {
        HostDb gate = stallDeletes();
        HostDb host = host("select from ingest_job where id = 'j1' for update");
        Running sweep = start("sweep --json");
        awaitStalledDelete();

        host.sql("""
                update namespace set "totalIngestJobs" = "totalIngestJobs" - 1;
                update organization set "totalIngestJobs" = "totalIngestJobs" - 1""");
        gate.sql("commit");
        awaitBlockedSession();
        host.sql("delete from ingest_job where id = 'j1'; commit");

        assertTheHostWon(Change.HOST_DELETE, sweep.result());
    }

    @Test
    void whenTheHostLocksInTheOtherOrderWeAreTheOneToGiveWay() {
        HostDb host = host("update organization set name = 'held'");
        Running sweep = start("sweep --json");
        awaitBlockedSession();

        host.sql("update namespace set name = 'held'; update ingest_job set status = 'PROCESSING'"
                + " where id = 'j1'; commit");

        assertTheHostWon(Change.STATUS, sweep.result());
    }

    @Test
    void aHostThatHoldsTheCountersAndThenWantsOneOfOurJobsGetsIt() {
        HostDb host = host("update organization set name = 'held'");
        HostDb gate = stallDeletes();
        Running sweep = start("sweep --json");
        awaitStalledDelete();
        CompletableFuture<List<String>> change = beside(() -> host.sql(Change.STATUS.sql + "; commit"));
        awaitBlockedSession();
        gate.sql("commit");
        change.join();

        assertTheHostWon(Change.STATUS, sweep.result());
    }

    /** So no cycle can run through us, however many of the host's transactions it has. */
    @ParameterizedTest
    @ValueSource(strings = {"namespace", "organization"})
    void whileWeWaitForOneCounterWeHoldNothingElse(String table) {
        HostDb host = host("update " + table + " set name = 'held'");
        String others = "ingest_job, " + (table.equals("namespace") ? "organization" : "namespace");
        Running sweep = start("sweep --json");
        String waiting = "select pid, xact_start from pg_stat_activity where datname = current_database()"
                + " and pg_blocking_pids(pid) <> '{}'";
        AtomicLong free = new AtomicLong();
        until(() -> {
            List<String> before = db.sql(waiting);
            free.set(before.isEmpty() ? 0 : db.count("(select from " + others + " for update skip locked) free"));
            return !before.isEmpty() && before.equals(db.sql(waiting));
        });
        host.sql("commit");

        assertThat(free).hasValue(2);
        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 2 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aJobThatMovedToAnotherNamespaceIsNotCountedAgainstTheOldOne() {
        db.namespace("n2", "o1");
        Hold lock = proxy.hold(Statement.DELETE);
        Running sweep = start("sweep --json");
        lock.await();

        db.sql("update ingest_job set \"namespaceId\" = 'n2' where id = 'j1'; update namespace"
                + " set \"totalIngestJobs\" = 1");
        lock.release();

        assertTheHostWon(Change.STATUS, sweep.result());
    }

    @Test
    void rowLevelSecurityThatArrivesDuringTheRunHidesNoDocument() {
        role("grant all on all tables in schema public to ROLE; create schema ingest_gc authorization ROLE");
        Hold lock = proxy.hold(Statement.DELETE);
        environment.put(
                "DATABASE_URL", environment.get("DATABASE_URL").replace(":" + db.server.port, ":" + proxy.port()));
        Running sweep = start("sweep --json");
        lock.await();

        db.sql(HostDb.insertDocument("j1") + "; alter table document enable row level security");
        lock.release();

        assertThat(sweep.result().outcome()).isEqualTo("exit 3, error: 0 deleted, 0 skipped, 2 failed");
        assertThat(db.count("document")).isOne();
    }

    @Test
    void aConstantlyBusyOrganizationIsStillCollected() {
        db.jobs("more", 40, "n1");
        AtomicBoolean done = new AtomicBoolean();
        List<CompletableFuture<Integer>> writers = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            HostDb host = own(new HostDb(db.server, db.name));
            writers.add(beside(() -> {
                int writes = 0;
                for (; !done.get(); writes++) {
                    host.sql("update namespace set name = name; update organization set name = name;"
                            + " select pg_sleep(0.01)");
                }
                return writes;
            }));
        }
        awaitBlockedSession();

        Result result = sweep("--batch-size 10");
        done.set(true);

        assertThat(writers).allMatch(writer -> writer.join() > 0);
        assertThat(result.outcome()).isEqualTo("exit 0, complete: 42 deleted, 0 skipped, 0 failed");
        assertSurvivors();
    }

    @Test
    void aNamespaceThatStaysLockedIsSkippedAndItsNeighbourIsCollected() {
        db.namespace("n2", "o1").job("j3", "n2");
        host("update namespace set name = 'held' where id = 'n1'");

        Result result = sweep();

        assertThat(result.outcome()).isEqualTo("exit 0, complete: 1 deleted, 2 skipped, 0 failed");
        assertThat(result.at("recoveries/succeeded")).isEqualTo("0");
        assertSurvivors("j1", "j2");
    }

    @Test
    void aDeletingTransactionTakesOneRoundTripWithOrWithoutEndpoints() {
        db.namespace("n2", "o2").jobs("more", 2_500, "n2");

        sweep().ok();

        assertThat(proxy.traces().stream().filter(Proxy.Trace::deleted))
                .hasSize(3)
                .allMatch(trace -> trace.roundTrips() == 1);
        assertThat(db.sql("select unnest(jobs) from ingest_gc.batch order by 1"))
                .containsExactly("2", "502", "998", "1000");
    }

    /**
     * The comparison of the grace stalls the lock statement, so the document commits after its snapshot and before its
     * lock.
     */
    @Test
    void aDocumentThatCommitsWhileTheJobsAreBeingLockedIsNotLost() {
        HostDb gate = host("select pg_advisory_xact_lock(1)");
        db.sql("""
            create function public.stalled(timestamp, timestamp) returns boolean language plpgsql as $$ begin
                while current_setting('ingest_gc.batch', true) <> ''
                    and not pg_try_advisory_xact_lock(1) loop perform pg_sleep(0.002); end loop;
                return $1 operator(pg_catalog.<) $2; end $$;
            create operator public.< (function = public.stalled, leftarg = timestamp, rightarg = timestamp);
            alter database %s set search_path = public, pg_catalog""".formatted(db.name));
        Running sweep = start("sweep --json");
        awaitStalledDelete();

        db.sql(HostDb.insertDocument("j1"));
        gate.sql("commit");

        assertTheHostWon(Change.DOCUMENT, sweep.result());
    }

    @Test
    void aNamespaceThatMovedToAnExcludedOrganizationIsLeftAlone() {
        db.namespace("n2", "o2");
        Hold batch = proxy.hold(Statement.DELETE);
        Running sweep = start("sweep --json --exclude-organization o2");

        batch.await(() -> db.sql("update namespace set \"organizationId\" = 'o2'"));

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 0 deleted, 2 skipped, 0 failed");
    }

    @Test
    void columnsThatChangeBetweenTwoBatchesAreCopiedAsTheyAreThen() {
        Hold second = proxy.hold(Statement.DELETE, () -> db.count("ingest_job") == 1);
        Running sweep = start("sweep --json --batch-size 1");

        second.await(() ->
                db.sql("alter table ingest_job drop config, add fresh text; update ingest_job set fresh = 'kept'"));

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 2 deleted, 0 skipped, 0 failed");
        cli("restore j1 j2").ok();
        assertThat(db.sql("select fresh from ingest_job order by id")).containsExactly("null", "kept");
    }

    @Test
    void oneOrganizationsInterleavedNamespacesGoInFullBatches() {
        db.sql("delete from organization");
        db.workload(6_000, 300, 1_000);
        db.sql("update namespace set \"organizationId\" = 'o0'; update organization"
                + " set \"totalIngestJobs\" = case id when 'o0' then 6000 else 0 end");

        sweep().ok();

        assertSurvivors();
        assertThat(db.count("ingest_gc.batch")).isLessThanOrEqualTo(8);
    }

    @Test
    void aQuietTenantGoesBeforeABusyOneWhoseIdsComeFirst() {
        db.namespace("quiet", "o2").jobs("z", 30, "quiet");
        HostDb host = host("update organization set name = 'held' where id = 'o1'");
        Running sweep = start("sweep --json --batch-size 2");
        awaitBlockedSession();

        assertSurvivors("j1", "j2");
        host.sql("commit");
        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 32 deleted, 0 skipped, 0 failed");
    }
}
