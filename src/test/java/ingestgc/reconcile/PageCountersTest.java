package ingestgc.reconcile;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Namespace n1 has two documents of 2.5 pages, and counters that claim one more of 3. */
@Tag("slow")
class PageCountersTest extends Scenario {
    private static final String FIX = "reconcile --json --fix --counters documents,pages";

    @BeforeEach
    void drift() {
        db.namespace("n2", "o1").jobs("j", 2, "n1");
        fill("n1");
        db.sql("""
                update document set "totalPages" = 2.5, "completedAt" = now();
                update namespace set "totalDocuments" = 3, "totalPages" = 8 where id = 'n1';
                update organization set "totalDocuments" = 3, "totalPages" = 18, "deletedPages" = 10""");
    }

    private String counters() {
        return db.sql("""
                select n."totalDocuments", n."totalPages", o."totalDocuments", o."totalPages", o."deletedPages"
                from namespace n, organization o where n.id = 'n1'""").get(0);
    }

    @Test
    void theExcessMovesToDeletedPagesAndTheQuotaIsNeverWritten() {
        String role = scheduledRole("sql/role.sql");
        assertThat(cli(FIX).exit()).isEqualTo(3);
        cli("doctor --json")
                .json()
                .get("checks")
                .valueStream()
                .filter(check -> check.get("check").asString().equals("counters"))
                .forEach(check -> db.sql(check.get("fix").asString()));
        assertThat(db.sql("select has_column_privilege(?, 'organization', 'totalPages', 'update')", role))
                .containsExactly("f");

        assertThat(cli("reconcile --json --counters pages").at("drifted/0")).isEqualTo("""
                {"kind":"namespace","id":"n1","counter":"totalPages","stored":8,"actual":5}""");
        assertThat(cli(FIX).ok().at("fixed")).isEqualTo("4");

        assertThat(counters()).isEqualTo("2 5 2 18 13");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            update ingest_job set status = 'PROCESSING', "updatedAt" = now() where id = 'j00001' | 2 8 2 18 10
            update ingest_job set status = 'DELETING', "updatedAt" = now() where id = 'j00001' | 3 8 3 18 10
            update document set status = 'DELETING' where id = 'j00001' | 3 8 3 18 10
            update namespace set status = 'DELETING' where id = 'n2' | 2 5 3 18 10
            """)
    void whatIsNotAtRestIsListedAndLeftAlone(String work, String counters) {
        db.sql(work);

        assertThat(cli(FIX).ok().json().get("notAtRest").findValuesAsString("id"))
                .contains("o1");
        assertThat(counters()).isEqualTo(counters);
    }

    @Test
    void floatNoiseIsNoDriftAndDeletedPagesAreReportedButNeverLowered() {
        db.sql("update namespace set \"totalPages\" = 5.0000000001 where id = 'n1'; update organization"
                + " set \"totalPages\" = 9");

        Result result = cli("reconcile --json --fix --counters pages").ok();

        assertThat(result.at("fixed", "drifted/0/counter", "drifted/0/actual", "drifted/0/obstacle"))
                .startsWith("0 deletedPages 4")
                .contains("promised");
        assertThat(counters()).isEqualTo("3 5.0000000001 3 9 10");
        assertThat(cli("reconcile --counters pages").out()).contains("Counters that differ: 1. Left alone: 1.");
    }

    @Test
    void afterAFailedReingestPagesAreNotFixedAndTheDocumentIsNamed() {
        db.sql("""
            update document set status = 'FAILED', "completedAt" = null, "totalPages" = 600 where id = 'j00001';
            update namespace set "totalPages" = 602.5 where id = 'n1';
            update organization set "totalPages" = 602.5, "deletedPages" = 0""");

        Result result = cli("reconcile --fix --counters pages").ok();

        assertThat(result.out())
                .contains(
                        "document j00001 of job j00001 has pages", "Counters that differ: 2. Fixed: 0. Left alone: 2.");
        assertThat(counters()).isEqualTo("3 602.5 3 602.5 0");
    }

    @Test
    void theFixIsExactBesideADeletionAndTheBillingReset() {
        Hold fix = proxy().hold(Statement.FIX_DOCUMENTS);
        Running reconcile = start(FIX);
        fix.await(() -> db.sql("""
                update organization set "totalPages" = "totalPages" - "deletedPages", "deletedPages" = 0;
                delete from document where id = 'j00001';
                update namespace set "totalDocuments" = "totalDocuments" - 1, "totalPages" = "totalPages" - 2.5
                where id = 'n1';
                update organization set "totalDocuments" = "totalDocuments" - 1,
                    "deletedPages" = "deletedPages" + 2.5"""));
        reconcile.result().ok();

        assertThat(counters()).isEqualTo("1 2.5 1 8 5.5");
    }

    @Test
    void aCounterThatTheHostIsAboutToMoveIsNotMendedTwice() {
        Proxy proxy = proxy();
        AtomicInteger looks = new AtomicInteger();
        Hold secondLook = proxy.hold(Statement.COMPARE_COUNTERS, () -> looks.incrementAndGet() == 2);
        Running reconcile = start("reconcile --json --fix --counters documents");
        secondLook.await(() -> db.sql("update namespace set \"totalDocuments\" = 2 where id = 'n1'; update organization"
                + " set \"totalDocuments\" = 2"));

        assertThat(reconcile.result().ok().at("fixed")).isEqualTo("0");
        assertThat(counters()).isEqualTo("2 8 2 18 10");
    }

    @Test
    void aCounterIsNotRaisedWhileAnIngestMayStillCountItsDocuments() {
        db.job("running", "n1", "PROCESSING", "1 minute");
        db.sql(HostDb.insertDocument("running") + ";" + HostDb.insertDocument("running"));

        assertThat(cli("reconcile --json --fix --counters documents").ok().at("fixed"))
                .isEqualTo("0");
        assertThat(counters()).isEqualTo("3 8 3 18 10");
    }

    @Test
    void aFixOfPagesSaysWhenTheQuotaMoves() {
        assertThat(cli("reconcile --fix --counters documents").ok().out()).doesNotContain("billing reset");
        assertThat(cli("reconcile --fix --counters pages").ok().out()).containsOnlyOnce("next billing reset");
    }
}
