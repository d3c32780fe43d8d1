package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.db.Database;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Result;
import ingestgc.inspect.Verdict;
import ingestgc.rule.MissingDocuments;
import ingestgc.rule.Rules;
import ingestgc.safety.Grants;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.TimeZone;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RuleTest extends Scenario {
    private List<String> statuses() {
        return db.sql("select unnest(enum_range(null::\"IngestJobStatus\"))");
    }

    @Test
    void onlyThreeOfTheElevenStatusesAreCollected() {
        assertThat(statuses()).hasSize(11).allSatisfy(status -> db.job(status, "n1", status, "30 days"));

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 3 deleted, 0 skipped, 0 failed");

        assertSurvivors(
                "BACKLOG",
                "QUEUED",
                "QUEUED_FOR_RESYNC",
                "QUEUED_FOR_DELETE",
                "PRE_PROCESSING",
                "PROCESSING",
                "DELETING",
                "CANCELLING");
        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 0 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aDocumentInAnyStatusKeepsItsJob() {
        for (String status : statuses()) {
            db.job(status, "n1");
            db.sql(HostDb.insertDocument(status));
        }
        db.sql("update document set status = \"ingestJobId\"::\"DocumentStatus\"");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 0 deleted, 0 skipped, 0 failed");

        assertThat(db.survivors()).hasSize(11);
        assertThat(db.count("document")).isEqualTo(11);
    }

    @Test
    void aTeardownKeepsItsJobs() {
        db.namespace("closing", "o1").namespace("active", "closing");
        db.job("j1", "n1");
        db.job("j2", "closing");
        db.job("j3", "active");
        db.sql("update namespace set status = 'DELETING' where id = 'closing';"
                + "update organization set status = 'DELETING' where id = 'closing'");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");

        assertSurvivors("j2", "j3");
    }

    /** A function that comes first in the search path stops the database's clock. */
    @Test
    void theCutoffIsExactToTheMillisecond() {
        db.job("before", "n1");
        db.job("at", "n1");
        db.sql("""
                update ingest_job set "updatedAt" = timestamp '2025-03-09 02:30' - (id = 'before')::int * interval
                    '1 ms';
                create function public.now() returns timestamptz language sql as $$
                select timestamptz '2025-03-10 02:30Z' $$;
                alter database %s set search_path = public, pg_catalog
                """.formatted(db.name));

        sweep().ok();

        assertSurvivors("at");
    }

    @ParameterizedTest
    @CsvSource({
        "UTC, UTC",
        "Asia/Tokyo, UTC",
        "America/Los_Angeles, UTC",
        "UTC, Asia/Tokyo",
        "Asia/Tokyo, America/Los_Angeles"
    })
    void noTimeZoneMovesTheCutoffOrTheNamespacesUpdate(String jvm, String database) {
        db.job("old", "n1", "FAILED", "24 hours 1 second");
        db.job("young", "n1", "FAILED", "23 hours 59 minutes");
        db.sql("alter database " + db.name + " set timezone = '" + database + "'");
        TimeZone usual = TimeZone.getDefault();
        own(() -> TimeZone.setDefault(usual));
        TimeZone.setDefault(TimeZone.getTimeZone(jvm));

        sweep().ok();

        assertSurvivors("young");
        assertThat(db.number(
                        "select abs(extract(epoch from \"updatedAt\" - now() at time zone 'UTC'))::int from namespace"))
                .isLessThan(600);
    }

    @ParameterizedTest
    @ValueSource(strings = {"repeatable read", "serializable"})
    void theDatabasesDefaultIsolationIsNotUsed(String isolation) {
        db.job("j1", "n1");
        db.sql("alter database " + db.name + " set default_transaction_isolation = '" + isolation + "'");
        beforeEachDelete("assert current_setting('transaction_isolation') = 'read committed'");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @ParameterizedTest
    @CsvSource({"off, local", "remote_apply, local"})
    void aDeletionIsDurableWhateverTheDatabasesDefault(String usual, String ours) {
        db.job("j1", "n1");
        db.sql("alter database " + db.name + " set synchronous_commit = " + usual);
        beforeEachDelete("assert current_setting('synchronous_commit') = '" + ours + "'");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void eachStatusCanHaveItsOwnGrace() {
        for (String status : List.of("COMPLETED", "FAILED", "CANCELLED")) {
            for (int hours : List.of(2, 4, 6)) {
                db.job(status + hours, "n1", status, hours + " hours");
            }
        }

        sweep("--grace 3h --grace-failed 5h --grace-cancelled 1h").ok();

        assertSurvivors("COMPLETED2", "FAILED2", "FAILED4");
    }

    @Test
    void onlyTheJobCountersChangeAndTheExternalIdIsFreeAgain() {
        db.namespace("n2", "o1").namespace("n3", "o2");
        db.jobs("j", 3, "n1");
        db.job("kept", "n2", "QUEUED", "1 day");
        db.job("other", "n3");
        db.sql("update namespace set \"totalDocuments\" = 7, \"totalPages\" = 8;"
                + "update organization set \"totalDocuments\" = 9, \"totalPages\" = 10");

        sweep("--max-missing-documents 100%").ok();

        assertThat(db.sql("select id, \"totalIngestJobs\", \"totalDocuments\", \"totalPages\","
                        + " \"updatedAt\" > '2025-01-01' from namespace order by id"))
                .containsExactly("n1 0 7 8 t", "n2 1 7 8 f", "n3 0 7 8 t");
        assertThat(db.sql("select id, \"totalIngestJobs\", \"totalDocuments\", \"totalPages\""
                        + " from organization order by id"))
                .containsExactly("o1 1 9 10", "o2 0 9 10");
        db.job("j00001", "n1");
        assertSurvivors("j00001", "kept");
    }

    @Test
    void aCounterThatHadDriftedGoesNegativeAndIsReported() {
        db.jobs("j", 3, "n1");
        db.sql("update namespace set \"totalIngestJobs\" = 1; update organization set \"totalIngestJobs\" = 2");

        Result result = sweep().ok();

        assertThat(db.drift()).containsExactly("n1 -2 0", "o1 -1 0");
        assertThat(result.at("negativeCounters/0/id", "negativeCounters/0/value", "negativeCounters/1/id"))
                .isEqualTo("n1 -2 o1");
        assertThat(result.err()).contains("totalIngestJobs of namespace n1 is negative (-2)");
    }

    @Test
    void countersFollowTheRowsReturnedAndNotTheRowsAskedFor() {
        db.jobs("j", 3, "n1");
        beforeEachDelete("if old.id = 'j00002' then return null; end if");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 2 deleted, 1 skipped, 0 failed");

        assertSurvivors("j00002");
        assertThat(db.sql("select outcome, namespace_id, array_agg(job_id order by job_id)"
                        + " from ingest_gc.batch, ingest_gc.collected_job group by 1, 2"))
                .containsExactly("committed n1 {j00001,j00003}");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "--namespace ns_n1,n3 | j2",
                "--namespace n1 --namespace n2 | j3",
                "--organization org_o1 | j3",
                "--exclude-namespace ns_n2 | j2",
                "--exclude-organization o2 | j3",
                "--organization o1,o2 --exclude-namespace n1 | j1",
                "--namespace n1,n2,n3 --exclude-organization org_o2 | j3"
            })
    void theListsChooseNamespacesAndAnExclusionWins(String flags, String survivor) {
        db.namespace("n2", "o1").namespace("n3", "o2");
        List.of("1", "2", "3").forEach(n -> db.job("j" + n, "n" + n));

        sweep(flags).ok();

        assertSurvivors(survivor);
    }

    @ParameterizedTest
    @ValueSource(strings = {"namespace", "organization", "exclude-namespace", "exclude-organization"})
    void anIdThatMatchesNoRowStopsTheRun(String setting) {
        db.job("j1", "n1");

        Result result = cli("sweep --" + setting + " typo");

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains(setting + ": no ", "typo");
        assertSurvivors("j1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"on", "off"})
    void idsStayTextInSql(String standardStrings) {
        String odd = "x\\');--{0}?\"";
        db.namespace(odd, odd).namespace("ns_n1", "o1");
        db.job("kept", odd);
        db.job(odd, "ns_n1");
        db.job("bare", "n1");
        db.sql("alter database " + db.name + " set standard_conforming_strings = " + standardStrings);

        sweep("--namespace ns_n1 --exclude-namespace " + odd).ok();

        assertSurvivors("kept", "bare");
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void onRandomDataTheSweepTheDryRunAndExplainAgreeWithAModel(long seed) {
        Random random = new Random(seed);
        db.namespace("n2", "o1").namespace("n3", "o2").namespace("n4", "o3");
        db.sql("update namespace set status = 'DELETING' where id = 'n2'; update organization"
                + " set status = 'DELETING' where id = 'o2'");
        List<String> statuses = List.of("COMPLETED", "FAILED", "CANCELLED", "PROCESSING", "DELETING");
        List<String> garbage = new ArrayList<>();
        List<String> kept = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            String id = Long.toHexString(random.nextLong());
            int namespace = 1 + random.nextInt(4);
            int status = random.nextInt(statuses.size());
            int hours = 20 + random.nextInt(12);
            boolean empty = random.nextInt(4) > 0;
            db.job(id, "n" + namespace, statuses.get(status), hours + " hours");
            if (!empty) {
                db.sql(HostDb.insertDocument(id));
            }
            (status < 3 && hours >= 24 && empty && (namespace == 1 || namespace == 4) ? garbage : kept).add(id);
        }

        assertThat(sweep("--dry-run --list").json().get("jobs").findValuesAsString("id"))
                .containsExactlyInAnyOrderElementsOf(garbage);
        cli("migrate").ok();
        Rules rules = CollectTransactionTest.defaultRules(Instant.now());
        Database database = database();
        assertThat(db.survivors())
                .allSatisfy(job -> assertThat(Verdict.on(
                                        List.of(job),
                                        database,
                                        rules,
                                        new MissingDocuments(database, 20, Grants.of(database)),
                                        Deadline.never(new Cancellation()))
                                .verdict())
                        .isEqualTo(garbage.contains(job) ? "collectable" : "kept"));
        assertThat(cli("explain --json " + garbage.get(0)).at("verdict")).isEqualTo("collectable");
        assertThat(cli("explain --json " + kept.get(0)).at("verdict")).isEqualTo("kept");
        assertThat(sweep("--batch-size " + (1 + random.nextInt(9))).number("deleted"))
                .isEqualTo(garbage.size());
        assertSurvivors(kept.toArray(String[]::new));
    }
}
