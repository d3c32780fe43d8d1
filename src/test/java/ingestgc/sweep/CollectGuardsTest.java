package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.batch.BatchOutcome;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchRunner;
import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Statement;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tests the locks and conditions of {@code sql/collect.sql} whose absence another check would usually hide. */
class CollectGuardsTest extends Scenario {
    @BeforeEach
    void oneGarbageJob() {
        db.job("j1", "n1");
    }

    /** Runs one batch for j1, as a job of n1 in o1, without the checks and the maintenance of a sweep. */
    private BatchOutcome collect() {
        return CollectTransactionTest.runner(database(), db).run(CollectTransactionTest.batchOf(List.of("j1")));
    }

    /** The server logs every wait for a lock that outlasts {@code deadlock_timeout}. */
    @Test
    void aBatchWaitsForNoTable() {
        Postgres server = ownServer("-c fsync=off -c log_lock_waits=on -c deadlock_timeout=20ms");
        cli("migrate").ok();
        oneGarbageJob();
        Database database = database();
        BatchRunner runner = CollectTransactionTest.runner(database, db);
        Sql batch = runner.statements(UUID.randomUUID(), CollectTransactionTest.batchOf(List.of("j1")))
                .then(Sql.of("select current_setting('ingest_gc.result')::jsonb ->> 'result'"));
        HostDb migration = host("commit");

        for (String lock : List.of(
                "ingest_job in share mode",
                "document in share mode",
                "namespace in share mode",
                "organization in share mode",
                "ingest_gc.batch in share mode",
                "ingest_gc.collected_job in share mode",
                "ingest_gc.event in share mode",
                "ingest_gc.delivery in share mode",
                "\"Webhook\"",
                "\"NamespaceWebhook\"",
                "ingest_gc.lease",
                "ingest_gc.noted")) {
            migration.sql("begin; lock table " + lock);
            String result = database.transaction(TransactionProfile.BATCH, tx -> batch.one(tx, String.class));
            assertThat(result).as(lock).isEqualTo("table-locked");
            migration.sql("commit");
        }

        assertThat(server.log().lines()).noneMatch(line -> line.contains("still waiting"));
    }

    @Test
    void aLockOnTheWatchsNotesIsMetBeforeAnyJobIsLocked() {
        db.sql(read("sql/watch.sql"));
        sweep("--grace-empty 1h").ok();
        db.sql("update ingest_gc.watch set since = since - interval '2 hours'");
        Hold batch = proxy().hold(Statement.DELETE);
        Running sweep = start("sweep --json --grace-empty 1h");

        HostDb other = batch.await(() -> host("lock table ingest_gc_watch.note"));
        until(() -> log().contains("an ingest_gc row is locked"));
        other.sql("commit");

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void nothingIsDeletedOnceANewerReleaseHasUpgradedTheSchema() {
        Hold batch = proxy().hold(Statement.DELETE);
        Running sweep = start("sweep");

        batch.await(() -> db.sql("insert into ingest_gc.migration values (99)"));

        assertThat(sweep.result().exit()).isEqualTo(3);
        assertSurvivors("j1");
    }

    @Test
    void aDeferredTriggerRunsBeforeTheCountersAreLocked() {
        createStallFunction();
        db.sql("""
                create constraint trigger stall after delete on ingest_job initially deferred
                for each row execute function stall()""");
        HostDb gate = host("select pg_advisory_xact_lock(1)");
        CompletableFuture<BatchOutcome> batch = beside(this::collect);
        awaitStalledDelete();

        assertThat(db.count("(select from namespace, organization for update skip locked) free"))
                .isOne();

        gate.sql("commit");
        assertThat(batch.join()).isInstanceOf(Committed.class);
    }

    @Test
    void aNamespaceThatMovedBeforeTheBatchIsLeftAloneWithoutCountingAsBusy() {
        db.namespace("n2", "o2").sql("update namespace set \"organizationId\" = 'o2'");

        assertThat(collect()).isInstanceOf(Committed.class);

        assertThat(db.survivors()).containsExactly("j1");
    }

    @Test
    void aNamespaceThatMovesWhileTheDeleteRunsUndoesIt() {
        db.namespace("n2", "o2");
        HostDb gate = stallDeletes();
        CompletableFuture<BatchOutcome> batch = beside(this::collect);
        awaitStalledDelete();

        db.sql("update namespace set \"organizationId\" = 'o2';"
                + "update organization set \"totalIngestJobs\" = (id = 'o2')::int");
        gate.sql("commit");

        batch.join();
        assertSurvivors("j1");
    }

    /** The row is read before the sweep's maintenance, which would erase a copy whose window is zero. */
    @Test
    void withoutAnUndoWindowTheHistoryHasNoPartOfACopy() {
        Hold expiry = proxy().hold(Statement.EXPIRE_COPIES);
        Running sweep = start("sweep --undo-window 0");

        List<String> history =
                expiry.await(() -> db.sql("select fields, layout_id, restorable_until from ingest_gc.collected_job"));

        sweep.result().ok();
        assertThat(history).containsExactly("null null null");
    }

    @Test
    void aNamespaceThatIsDeletedASecondTimeIsErasedAgainAfterAFullDay() {
        db.sql("insert into ingest_gc.owner (namespace_id, organization_id, gone_since, erased)"
                + " values ('n1', 'o1', now() - interval '3 days', true)");
        collect();
        db.sql("delete from organization; update ingest_gc.lease set holder = null");

        sweep().ok();
        assertThat(db.count(HostDb.COPIES)).isOne();

        moveClock("25 hours");
        sweep().ok();
        assertThat(db.count(HostDb.COPIES)).isZero();
    }
}
