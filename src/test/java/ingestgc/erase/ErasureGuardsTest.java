package ingestgc.erase;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Tests that {@code erase} finds all the content that it was asked to erase, and touches nothing else. */
class ErasureGuardsTest extends Scenario {
    /** Adds history with a copy for each job id, namespace and organization that the query returns. */
    private void addCopies(String jobs) {
        db.sql("""
                insert into ingest_gc.collected_job (job_id, namespace_id, organization_id, batch_id, run_id, fields,
                                                     external_id, kept_until, restorable_until)
                select *, gen_random_uuid(), gen_random_uuid(), '{private}', 'private',
                       now() + interval '30 days', now() + interval '7 days'
                from (%s) jobs""".formatted(jobs));
    }

    private List<String> jobsWithContent() {
        return db.sql("select job_id from ingest_gc.collected_job c where c::text like '%private%' order by 1");
    }

    @Test
    void aHoldWaitsForAStepThatIsErasing() {
        addCopies("values ('j1', 'n1', 'o1')");
        createStallFunction();
        db.sql("create trigger stall before update on ingest_gc.collected_job execute function stall()");
        HostDb gate = host("select pg_advisory_xact_lock(1)");
        Running erase = start("erase n1");
        awaitStalledDelete();

        Running hold = start("hold n1");
        awaitBlockedSession();

        assertThat(hold.future()).isNotDone();
        gate.sql("commit");
        List.of(erase, hold).forEach(command -> command.result().ok());
    }

    @Test
    void aHoldOnAnyOwnerThatAJobHasHadPreservesIt() {
        db.namespace("n2", "o2");
        addCopies("values ('j1', 'n1', 'o1'), ('j1', 'n2', 'o2')");
        cli("hold o2").ok();

        assertThat(cli("erase --json j1").at("jobs", "preserved")).isEqualTo("0 1");

        assertThat(jobsWithContent()).containsExactly("j1", "j1");
    }

    @Test
    void aJobThatWasCollectedTwiceIsCountedOnce() {
        // The event shifts the chunks by one job, so that a chunk ends between two rows of the same job.
        db.pendingDeliveries("w1", 1);
        addCopies("select 'j' || i, 'n1', 'o1' from generate_series(1, 1200) i, generate_series(1, 2)");

        assertThat(cli("erase --dry-run --json n1").number("jobs")).isEqualTo(1201);
    }

    @Test
    void aHeldJobsWebhookStaysPendingWhileItsNeighboursIsCancelled() {
        addCopies("values ('1', 'n1', 'o1'), ('2', 'n1', 'o1')");
        db.pendingDeliveries("w1", 2);
        cli("hold 1").ok();

        cli("erase n1");

        assertThat(deliveries()).containsExactly("pending 0", "cancelled 0 it was erased");
    }

    @Test
    void anExcludedNamespaceOfTheOrganizationIsLeftAlone() {
        db.namespace("n2", "o1");
        addCopies("values ('j1', 'n1', 'o1'), ('j2', 'n2', 'o1')");

        cli("erase o1 --exclude-namespace n2").ok();

        assertThat(jobsWithContent()).containsExactly("j2");
    }

    @Test
    void aCopyAnExternalIdAndAStoredErrorAreEachFoundOnTheirOwn() {
        addCopies("values ('copy', 'n1', 'o1'), ('external', 'n1', 'o1')");
        db.job("rejected", "n1");
        db.sql("""
                update ingest_gc.collected_job set external_id = null where job_id = 'copy';
                update ingest_gc.collected_job set fields = null, restorable_until = null where job_id = 'external';
                insert into ingest_gc.rejected values ('rejected', 'private')""");

        assertThat(cli("erase --json n1").ok().number("jobs")).isEqualTo(3);

        assertThat(ourRows()).doesNotContain("private");
    }

    /** A step takes 1,000 jobs, so the second step begins in n1 at an id that comes after all those of n2. */
    @Test
    void overSeveralStepsEveryJobIsFoundAndCountedOnce() {
        db.namespace("n2", "o1");
        addCopies("select n::text, 'n1', 'o1' from generate_series(1, 1001) n union all values ('0', 'n2', 'o1')");
        db.pendingDeliveries("w1", 1_001);

        assertThat(cli("erase --json --dry-run o1").number("jobs")).isEqualTo(1_002);
        cli("erase o1").ok();

        assertThat(jobsWithContent()).isEmpty();
    }
}
