package ingestgc.rule;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import ingestgc.run.Run;
import ingestgc.run.RunSettings;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("slow")
class MissingDocumentsTest extends Scenario {
    @BeforeEach
    void jobsWithDocuments() {
        db.jobs("j", 400, "n1");
        fill("n1");
        db.sql("create table backup as table document");
    }

    @Test
    void skippedNamespacesAreInTheReportAndTheStoredRunButNotInTheProgressBar() {
        db.sql("truncate document");
        RunSettings settings = new Settings(Map.of(), Map.of(), null).runSettings(Settings.Use.PREVIEW);
        Run run = new Run(UUID.randomUUID(), database().pool(), stored -> settings, Run.Audit.NONE, new Cancellation());

        assertThat(run.sweepWithoutSending().sweep().skipped()).isEqualTo(400);

        assertThat(run.progress().finished()).isEqualTo(run.progress().found());
        assertThat(cli("status --json").ok().out())
                .contains("\"skipped\":400", "\"namespacesMissingDocuments\":1", "\"skippedNamespaces\":[\"n1\"]")
                .doesNotContain("\"missingDocuments", "negativeCounters", "recoveries");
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
    @CsvSource({"1, 0%, 3", "80, 20%, 0", "81, 20%, 3", "100, 25%, 0", "400, 99.9%, 3", "400, 100%, 0"})
    void onlyTheShareCounts(int missing, String most, int exit) {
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
        assertThat(preview.exit()).isZero();
        assertThat(preview.out())
                .contains("healthy", "SKIPPED NAMESPACE", "would delete 1 job and queue 0 webhooks, and skip 400 jobs");
        assertThat(cli("explain --json j00001").at("verdict", "reasons")).isEqualTo("kept [\"missing-documents\"]");
        assertThat(cli("explain --json").at("collectable", "kept")).isEqualTo("1 {\"missing-documents\":400}");
        assertThat(cli("doctor").ok().out()).contains("would delete 1 jobs", "400 jobs of namespace n1");

        Result result = sweep();

        assertThat(result.outcome()).isEqualTo("exit 0, complete: 1 deleted, 400 skipped, 0 failed");
        assertThat(result.at("missingDocuments")).isEqualTo("""
            [{"namespace":"n1","organization":"o1","counted":400,"missing":400,"atRest":true,"jobs":400}]""");
        assertThat(db.count("ingest_job")).isEqualTo(5_400);
    }

    @Test
    void aFewLargeJobsThatLostTheirDocumentsAreKeptToo() {
        db.sql("update document set \"ingestJobId\" = 'j00001'; delete from ingest_job where id > 'j00001';"
                + " delete from document");

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 1 skipped, 0 failed");
    }

    @Test
    void aNamespaceInWhichAgentsetIsDeletingAJobIsSkippedWithoutFailing() {
        db.namespace("n2", "o1").jobs("k", 200, "n2");
        db.sql("update document set \"ingestJobId\" = 'j00001'; update ingest_job set status = 'DELETING',"
                + " \"updatedAt\" = now() where id = 'j00001';"
                + "delete from document where id < 'j00160'");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 200 deleted, 399 skipped, 0 failed");
        assertThat(cli("doctor").ok().out()).contains("Agentset is still deleting in that namespace");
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
        db.sql("update document set \"ingestJobId\" = 'j00400'; delete from ingest_job where id between 'j'"
                + " and 'j00399'");
        AtomicInteger windows = new AtomicInteger();
        Hold second = proxy().hold(Statement.SCAN, () -> windows.incrementAndGet() == 2);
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
        revoke select on ingest_job from ROLE; grant select (id, "namespaceId", status, name, error, "createdAt", \
        "updatedAt") on ingest_job to ROLE | --undo-window 0
        """)
    void aRoleThatCannotApplyAGuardIsRefusedUnlessTheGuardIsOff(String revoke, String off) {
        db.job("garbage", "n1");
        String role = scheduledRole("sql/role.sql");
        db.sql(revoke.replace("ROLE", role));
        grantRuleColumns(role);

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 0 skipped, 0 failed");
        assertThat(cli("doctor").exit()).isEqualTo(3);
        assertThat(sweep(off).ok().number("deleted")).isOne();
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
                  select pg_catalog.ceil($1)
                  from pg_sleep(case when current_query() ~ 'totalDocuments' then 100 else 0 end) $$;
            alter database %s set search_path = public, pg_catalog""".formatted(db.name));

        Hold scan = proxy().hold(Statement.SCAN);
        Running sweep = start("sweep --json");

        scan.await();
        sweep.signal().step(Duration.ofMinutes(25));
        scan.release();

        assertThat(sweep.result().at("deleted", "webhooks/delivered")).isEqualTo("0 1");
    }

    @Test
    void aDryRunThatFailsPartOfTheWayCountsTheJobsThatItListed() {
        db.jobs("a", 30_000, "n1");
        Proxy proxy = proxy();
        Hold first = proxy.hold(Statement.SCAN);
        Hold second = proxy.hold(Statement.SCAN);
        Running dryRun = start("sweep --dry-run --json");
        first.await();
        // A slow window ends its page.
        dryRun.signal().step(Duration.ofSeconds(11));
        first.release();

        second.await(() -> db.sql("alter table document rename to moved"));

        assertThat(dryRun.result().at("stop", "eligible")).isEqualTo("error 25000");
    }

    @Test
    void aLargeNamespaceLosesNoneOfTheFewJobsThatPassTheirGraceEachHour() {
        db.namespace("large", "o2").jobs("k", 1_200, "large");
        fill("large");
        db.jobs("emptied", 80, "large");
        db.sql("update namespace set \"totalDocuments\" = 10800 where id = 'large'");

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 80 skipped, 0 failed");
        assertThat(cli("explain --json emptied00001").at("reasons")).isEqualTo("[\"missing-documents\"]");
    }

    @Test
    void aRunningIngestExcusesNeitherItsOwnNamespaceNorTheSmallOnes() {
        db.job("running", "n1", "PROCESSING", "1 minute");
        for (int i = 0; i < 30; i++) {
            db.namespace("small" + i, "o1").jobs("s" + i + "-", 3, "small" + i);
            fill("small" + i);
        }
        db.sql("truncate document");

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 490 skipped, 0 failed");
        assertThat(sweep("--namespace n1").exit()).isEqualTo(3);
    }

    @ParameterizedTest
    @CsvSource({"ingest_job, 1 hour, 0", "document, 1 hour, 0", "ingest_job, 25 hours, 3", "document, 25 hours, 3"})
    void aDeletionExcusesTheShortfallUntilItHasNotMovedForADay(String table, String age, int exit) {
        scheduledRole("sql/role.sql");
        db.sql("delete from document where id > 'j00100'");
        db.sql(
                "update " + table + " set status = 'DELETING', \"updatedAt\" = now() - ?::interval where id = 'j00001'",
                age);

        assertThat(sweep().outcome()).startsWith("exit " + exit).endsWith("0 deleted, 300 skipped, 0 failed");
    }

    @Test
    void aCounterThatLagsByAMomentFailsNoRun() {
        db.sql("delete from document");
        AtomicInteger looks = new AtomicInteger();
        Hold secondLook = proxy().hold(Statement.COUNT_DOCUMENTS, () -> looks.incrementAndGet() == 2);
        Running sweep = start("sweep --json");
        secondLook.await(() -> db.sql("update namespace set \"totalDocuments\" = 0"));

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 400 deleted, 0 skipped, 0 failed");
    }

    @Test
    void reconcilingEndsTheSkippingBesideAbandonedRowsAndARunningIngest() {
        db.job("abandoned", "n1", "DELETING", "90 days");
        db.job("running", "n1", "PROCESSING", "1 minute");
        db.sql("""
                delete from document where id > 'j00100';
                update document set status = 'DELETING', "updatedAt" = '2024-01-01' where id = 'j00001'""");
        AtomicInteger looks = new AtomicInteger();
        Hold secondLook = proxy().hold(Statement.COMPARE_COUNTERS, () -> looks.incrementAndGet() == 2);
        Running fix = start("reconcile --fix --counters documents --json");
        secondLook.await(() -> db.sql(HostDb.insertDocument("running")));

        assertThat(fix.result().ok().at("fixed")).isEqualTo("2");
        assertThat(db.sql("select n.\"totalDocuments\", o.\"totalDocuments\" from namespace n, organization o"))
                .containsExactly("101 101");
        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 300 deleted, 0 skipped, 0 failed");
    }

    @Test
    void theReportOfManyNamespacesIsShortAndCountsEachOnce() {
        db.sql("delete from organization");
        db.workload(30_000, 1_500, 0);
        db.sql("truncate document");

        Result result = sweep("--dry-run");
        assertThat(result.json().get("missingDocuments")).hasSize(1_000);
        assertThat(result.number("skipped")).isEqualTo(30_000);
        assertThat(result.number("namespacesMissingDocuments"))
                .isEqualTo(db.count("namespace where \"totalDocuments\" > 0"));
        Result text = cli("sweep --dry-run");
        assertThat(text.out() + text.err()).hasSizeLessThan(2_500).contains("reconcile --fix --counters documents");
    }

    /** Makes a trial namespace that counts one document, and has a job without any. */
    private void oneStaleCounter() {
        db.namespace("trial", "o2").job("t", "trial");
        db.sql("update namespace set \"totalDocuments\" = 1 where id = 'trial'");
    }

    @Test
    void oneStaleCounterIsAWarningEverywhereAndTheRunIsASuccess(@TempDir Path folder) {
        oneStaleCounter();
        Path metrics = folder.resolve("gc.prom");

        Result result = sweep("--metrics-file " + metrics);

        assertThat(result.outcome()).isEqualTo("exit 0, complete: 0 deleted, 1 skipped, 0 failed");
        assertThat(result.err()).contains("WARN 1 jobs of namespace trial", "TRUNCATE", "counter too high");
        assertThat(metrics)
                .content()
                .contains(
                        "ingest_gc_last_run_namespaces_missing_documents 1",
                        "ingest_gc_last_run_refused 0",
                        "ingest_gc_last_success_timestamp_seconds");
        assertThat(cli("status").out())
                .startsWith("Needs attention: 1 namespace is skipped for missing documents.\n")
                .contains("namespace trial");
        assertThat(sweep("--organization o2").exit())
                .as("that is all of this scope's documents")
                .isEqualTo(3);
    }

    @ParameterizedTest
    @CsvSource({"'', true", "--namespace trial --override, true", "'', false"})
    void theFixWorksAsItIsPrinted(String flags, boolean granted) {
        oneStaleCounter();
        String role = scheduledRole("sql/role.sql");
        db.sql(granted ? "select" : "revoke update (\"totalDocuments\") on namespace from " + role);
        store(flags.isEmpty() ? "grace=2d" : "namespace=n1");
        Matcher fix = Pattern.compile("`(DATABASE_URL=\\S+ )?ingest-gc (reconcile.*?)`")
                .matcher(sweep(flags).err());

        assertThat(fix.find()).isTrue();
        assertThat(fix.group(1) == null).isEqualTo(granted);
        environment.compute("DATABASE_URL", (name, own) -> granted ? own : db.url());
        cli(fix.group(2)).ok();

        assertThat(sweep(flags).outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "update namespace set status = 'DELETING' where id = 'n1'",
                "update organization set status = 'DELETING' where id = 'o1'",
                "update ingest_job set status = 'DELETING', \"updatedAt\" = now() where id = 'j00001'"
            })
    void aNamespaceThatIsNotActiveOrInWhichAgentsetIsDeletingCountsOnNeitherSide(String change) {
        oneStaleCounter();
        db.sql(change);
        assertThat(sweep("--dry-run").exit()).isEqualTo(3);

        db.namespace("n3", "o3").jobs("k", 10, "n3");
        fill("n3");
        db.sql("delete from document where \"namespaceId\" = 'n1'");

        assertThat(sweep().exit()).isZero();
    }

    @Test
    void aTruncateFailsTheRunEvenIfOnlyOneSmallNamespaceHasOldJobs() {
        db.sql("update ingest_job set \"updatedAt\" = now(); truncate document");
        oneStaleCounter();

        assertThat(sweep().outcome()).isEqualTo("exit 3, error: 0 deleted, 1 skipped, 0 failed");
    }

    @Test
    void theTotalIsNotReadWhileNoNamespaceFallsShort() {
        db.job("garbage", "n1");
        Hold total = proxy().hold(Statement.TOTAL_DOCUMENTS);

        assertThat(sweep().ok().number("deleted")).isOne();
        assertThat(total.wasReached()).isFalse();
    }
}
