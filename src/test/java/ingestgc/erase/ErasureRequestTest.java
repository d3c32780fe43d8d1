package ingestgc.erase;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code erase}. */
class ErasureRequestTest extends Scenario {
    /**
     * The job "secret" leaves a marker in a copy, an external id, a body that was delivered, and one that is parked.
     */
    @BeforeEach
    void collect() {
        db.namespace("n2", "o2").job("other", "n2");
        db.job("secret", "n1");
        db.job("neighbour", "n1");
        db.sql("""
                update ingest_job set name = 'MARKER', error = 'MARKER', "externalId" = 'MARKER', payload = '"MARKER"'
                where id = 'secret'""");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.endpoint("w2", "o1", receiver.on("/gone", Receiver.status(410)));
        db.endpoint("w3", "o1", receiver.on("/down", Receiver.status(500)));
        sweep().ok();
        db.sql("""
                insert into ingest_gc.rejected values ('secret', 'MARKER')""");
    }

    @ParameterizedTest
    @CsvSource({
        "job_secret, 1, false",
        "ns_n1, 2, false",
        "o1, 2, false",
        "secret, 1, true",
        "n1, 2, true",
        "org_o1, 2, true"
    })
    void noMarkerIsLeftInADumpAndNothingMoreIsSent(String id, long jobs, boolean deletedByAgentset) {
        db.sql(deletedByAgentset ? "delete from organization where id = 'o1'" : "select");
        assertThat(cli("erase --json --dry-run " + id).ok().number("jobs")).isEqualTo(jobs);
        assertThat(ourRows()).contains("MARKER");

        assertThat(cli("erase --json " + id).ok().number("jobs")).isEqualTo(jobs);

        assertThat(ourRows()).doesNotContain("MARKER").contains("x-other");
        assertThat(db.count(HostDb.COPIES)).isEqualTo(3 - jobs);
        assertThat(cli("erase --json " + id).ok().number("jobs")).isZero();
        assertThat(cli("explain --json secret")
                        .at("verdict", "restorableUntil", "webhooks/1/state", "webhooks/2/state"))
                .isEqualTo("collected null cancelled cancelled");
    }

    @Test
    void aJobsNeighbourKeepsItsExternalIdAndComesBack() {
        cli("erase secret").ok();

        assertThat(cli("explain --json --external-id x-neighbour").at("id")).isEqualTo("neighbour");
        assertThat(cli("restore --json secret neighbour").at("restored", "notRestored/0/reason"))
                .isEqualTo("1 no-copy");
    }

    @ParameterizedTest
    @CsvSource({"secret, 1 1", "n1, 0 2", "o1, 0 2"})
    void whatAHoldPreservesIsRefusedAndTheRestGoes(String held, String counts) {
        cli("hold " + held).ok();

        for (String flags : List.of(" --dry-run", "")) {
            Result result = cli("erase --json o1" + flags);
            assertThat(result.exit()).isOne();
            assertThat(result.at("jobs", "preserved")).isEqualTo(counts);
        }

        cli("restore secret").ok();
    }

    @Test
    void neitherAMinimumAgeNorAPauseStopsItAndAMistypedIdErasesNothing() {
        List.of("hold o1 --min-age 90d", "pause")
                .forEach(command -> cli(command).ok());

        assertThat(cli("erase o1 typo").exit()).isEqualTo(2);
        assertThat(cli("erase o1 --organization o2").exit()).isEqualTo(2);
        assertThat(cli("erase --json o1").ok().at("jobs")).isEqualTo("2");
    }

    @Test
    void aParkedBodyThatHasOutlivedItsHistoryIsFound() {
        db.sql("delete from ingest_gc.collected_job");

        assertThat(cli("erase --json secret").ok().at("jobs")).isEqualTo("1");

        assertThat(ourRows()).doesNotContain("MARKER");
    }

    @Test
    void aLargeTenantIsErasedInSteps() {
        db.jobs("many", 2_500, "n2");
        sweep().ok();

        assertThat(cli("erase --json o2").ok().at("jobs")).isEqualTo("2501");

        assertThat(ourRows()).doesNotContain("x-many").contains("x-neighbour");
    }

    @Test
    void aSignalCancelsItsStatementInTheServer() {
        db.sql("""
                create function slow() returns trigger language plpgsql as $$ begin perform pg_sleep(600); return null;
                    end $$;
                create trigger slow before update on ingest_gc.collected_job execute function slow()""");
        Running erase = start("erase o1");
        awaitStalledDelete();

        assertThat(erase.stop().exit()).isOne();
        assertThat(db.count("pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"))
                .isZero();
    }
}
