package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.lab.Proxy.Hold;
import ingestgc.lab.Receiver;
import ingestgc.lab.Result;
import ingestgc.run.Run;
import ingestgc.run.RunSettings;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class MissingDocumentsTest extends Scenario {
    @BeforeEach
    void jobsWithDocuments() {
        db.jobs("j", 400, "n1");
        fill("n1");
        db.sql("create table backup as table document");
    }

    @Test
    void manySmallNamespacesThatLoseTheirDocumentsInMidRunAreNoticedAfterOrdinaryDrift() {
        for (String namespace : List.of("a", "b", "c", "drifted")) {
            db.namespace(namespace, "o1").jobs(namespace, 60, namespace);
            fill(namespace);
        }
        db.sql("delete from document where \"namespaceId\" = 'drifted'");
        MissingDocuments check = check();
        assertThat(check.namespacesToSkip(Map.of("drifted", 60L), false)).isEmpty();

        db.sql("truncate document");

        assertThat(check.namespacesToSkip(Map.of("a", 60L, "b", 60L, "c", 60L), false))
                .containsOnly("a", "b", "c");
    }

    @Test
    void skippedNamespacesAreInTheReportButNeitherInTheProgressBarNorInTheStoredRun() {
        db.sql("truncate document");
        RunSettings settings = new Settings(Map.of(), Map.of(), null).runSettings(false, false);
        Run run = new Run(UUID.randomUUID(), database().pool(), settings, new Cancellation());

        assertThat(run.sweep(Optional.empty()).sweep().skipped()).isEqualTo(400);

        assertThat(run.progress().finished()).isEqualTo(run.progress().found());
        assertThat(cli("status --json").ok().out())
                .contains("\"skipped\":400")
                .doesNotContain("missingDocuments", "negativeCounters", "recoveries");
    }

    @Test
    void aTruncatedTableIsRefusedByEveryCommandUntilItsDocumentsAreBack() {
        db.job("garbage", "n1");
        db.sql("truncate document");

        for (String command : List.of("sweep", "sweep --max-jobs 5", "sweep --dry-run", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.out() + result.err()).contains("400 of the 400 documents");
        }
        assertThat(db.count("ingest_job")).isEqualTo(401);

        db.sql("insert into document table backup");
        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @ParameterizedTest
    @CsvSource({"99, 0%, 0", "100, 20%, 3", "100, 25%, 0", "400, 99.9%, 3", "400, 100%, 0"})
    void bothTheNumberAndTheShareMustBeOver(int missing, String most, int exit) {
        db.jobs("k", 200, "n1");
        db.sql("delete from document where id in (select id from document limit " + missing + ")");

        assertThat(sweep("--max-missing-documents " + most).exit()).isEqualTo(exit);
    }

    @Test
    void aTrueBacklogPasses() {
        db.sql("delete from document; update namespace set \"totalDocuments\" = 0");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 400 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aNamespaceWithLittleGarbagePassesOnASampleHoweverTheScanIsCut() {
        db.jobs("k", 3_000, "n1");
        db.sql("delete from document; truncate backup");
        fill("n1");
        db.sql("update namespace set \"totalDocuments\" = 9000");
        db.jobs("garbage", 99, "n1");
        assertThat(cli("explain --json garbage00001").at("verdict")).isEqualTo("collectable");
        assertThat(sweep("--dry-run").ok().number("eligible")).isEqualTo(99);

        db.job("hundredth", "n1");

        assertThat(cli("explain --json garbage00001").at("reasons")).isEqualTo("[\"missing-documents\"]");
        assertThat(sweep("--max-jobs 1").outcome()).isEqualTo("exit 3, error: 0 deleted, 100 skipped, 0 failed");
    }

    @Test
    void aTableOfManyPagesLosesNotEvenItsFirst() {
        db.jobs("k", 60_000, "n1");
        db.sql("truncate document");

        assertThat(sweep("--max-jobs 9999999").outcome())
                .isEqualTo("exit 3, error: 0 deleted, 60400 skipped, 0 failed");
    }

    @Test
    void eachNamespaceIsJudgedAloneAndEveryCommandAgrees() {
        db.namespace("healthy", "o2").jobs("k", 5_000, "healthy");
        fill("healthy");
        db.job("garbage", "healthy");
        db.sql("delete from document where \"namespaceId\" = 'n1'");

        Result preview = cli("sweep --dry-run");
        assertThat(preview.exit()).isEqualTo(3);
        assertThat(preview.out())
                .contains("healthy", "SKIPPED NAMESPACE", "would delete 1 job and queue 0 webhooks, and skip 400 jobs");
        assertThat(cli("explain --json j00001").at("verdict", "reasons")).isEqualTo("kept [\"missing-documents\"]");
        assertThat(cli("explain --json").at("collectable", "kept")).isEqualTo("1 {\"missing-documents\":400}");
        assertThat(cli("doctor").out()).contains("would delete 1 jobs", "400 jobs of namespace n1");

        Result result = sweep();

        assertThat(result.outcome()).isEqualTo("exit 3, error: 1 deleted, 400 skipped, 0 failed");
        assertThat(result.at("missingDocuments")).isEqualTo("""
            [{"namespace":"n1","organization":"o1","counted":400,"missing":400,"atRest":true,"jobs":400}]""");
        assertThat(db.count("ingest_job")).isEqualTo(5_400);
    }

    @Test
    void aFewLargeJobsThatLostTheirDocumentsAreKeptToo() {
        db.sql(
                "update document set \"ingestJobId\" = 'j00001'; delete from ingest_job where id > 'j00001'; delete from document");

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 1 skipped, 0 failed");
    }

    @Test
    void aNamespaceInWhichAgentsetIsDeletingAJobIsSkippedWithoutFailing() {
        db.namespace("n2", "o1").jobs("k", 200, "n2");
        db.sql(
                "update document set \"ingestJobId\" = 'j00001'; update ingest_job set status = 'DELETING' where id = 'j00001';"
                        + "delete from document where id < 'j00160'");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 200 deleted, 399 skipped, 0 failed");
        assertThat(cli("doctor").ok().out()).contains("while it is still working there");
    }

    @ParameterizedTest
    @ValueSource(strings = {"--max-jobs 9999999", "--max-jobs 1", "--organization o7"})
    void thousandsOfTinyTenantsLoseNoJobToATruncate(String flags) {
        db.sql("delete from organization");
        db.workload(4_000, 3_000, 0);
        db.sql("truncate document");

        assertThat(sweep(flags).exit()).isEqualTo(3);

        assertThat(db.count("ingest_job")).isEqualTo(4_000);
    }

    @Test
    void documentsThatGoInMidRunAreNoticedBeforeTheNextPage() {
        db.jobs("a", 25_000, "n1");
        db.sql(
                "update document set \"ingestJobId\" = 'j00400'; delete from ingest_job where id between 'j' and 'j00399'");
        AtomicInteger windows = new AtomicInteger();
        Hold second = proxy().hold("array_agg(rank)", () -> windows.incrementAndGet() == 2);
        Running sweep = start("sweep --json");

        second.await(() -> db.sql("delete from document"));

        assertThat(sweep.result().exit()).isEqualTo(3);
        assertThat(db.survivors()).contains("j00400");
    }

    @Test
    void reconcilingAnOlderDatabaseLetsItsJobsGo() {
        db.sql("delete from document");
        assertThat(sweep("--dry-run").exit()).isEqualTo(3);

        cli("reconcile --fix --counters documents").ok();

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 400 deleted, 0 skipped, 0 failed");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        revoke select ("totalDocuments") on namespace from ROLE | --max-missing-documents 100%
        revoke select on ingest_job from ROLE; grant select (id, "namespaceId", status, name, error, "createdAt", "updatedAt") on ingest_job to ROLE | --undo-window 0
        """)
    void aRoleThatCannotApplyAGuardIsRefusedUnlessTheGuardIsOff(String revoke, String off) {
        db.job("garbage", "n1");
        db.sql(revoke.replace("ROLE", scheduledRole("sql/role.sql")));

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 0 skipped, 0 failed");
        assertThat(cli("doctor").exit()).isEqualTo(3);
        assertThat(sweep(off).ok().number("deleted")).isOne();
    }

    @Test
    void aTableThatIsTruncatedAndPartlyReloadedInMidRunIsCountedAgain() {
        MissingDocuments check = check();
        assertThat(check.namespacesToSkip(Map.of("n1", 200L), false)).isEmpty();

        db.sql("truncate document; insert into document table backup limit 50");

        assertThat(check.namespacesToSkip(Map.of("n1", 200L), false)).containsOnly("n1");
    }

    @Test
    void aNamespaceWithAnUnfinishedJobIsSkippedHoweverFewDocumentsAreMissing() {
        db.job("unfinished", "n1", "PROCESSING", "1 hour");
        db.sql("delete from document where id = 'j00001'");

        assertThat(sweep("--max-missing-documents 0%").outcome())
                .isEqualTo("exit 0, complete: 0 deleted, 1 skipped, 0 failed");
    }

    @Test
    void aSlowCountLeavesTheRunItsTimeForSending() {
        db.job("earlier", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        sweep().ok();
        skipAhead();
        db.job("garbage", "n1");
        db.sql("""
            create function public.ceil(numeric) returns numeric language sql as $$
                  select pg_catalog.ceil($1) from pg_sleep(case when current_query() ~ 'totalDocuments' then 100 else 0 end) $$;
            alter database %s set search_path = public, pg_catalog""".formatted(db.name));

        Hold scan = proxy().hold("array_agg(rank)");
        Running sweep = start("sweep --json");

        scan.await();
        sweep.signal().step(Duration.ofMinutes(25));
        scan.release();

        assertThat(sweep.result().at("deleted", "webhooks/delivered")).isEqualTo("0 1");
    }

    private MissingDocuments check() {
        return new MissingDocuments(
                database(), DeleteTransactionTest.defaultRules(Instant.now()), 20, Deadline.never(new Cancellation()));
    }

    @Test
    void aDryRunThatFailsPartOfTheWayCountsTheJobsThatItListed() {
        db.jobs("a", 30_000, "n1");
        AtomicInteger windows = new AtomicInteger();
        Hold second = proxy().hold("array_agg(rank)", () -> windows.incrementAndGet() == 2);
        Running dryRun = start("sweep --dry-run --json");

        second.await(() -> db.sql("alter table document rename to moved"));

        assertThat(dryRun.result().at("stop", "eligible")).isEqualTo("error 25000");
    }
}
