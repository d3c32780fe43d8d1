package ingestgc.erase;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.db.Database;
import ingestgc.fixture.HostDb;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.time.Duration;
import java.util.List;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests that an expired record is kept while a hold covers it, and no longer. */
class ExpiryGuardsTest extends Scenario {
    private static final String HOLD =
            "insert into ingest_gc.hold (kind, id, who) values ('namespace', 'n1', 'counsel')";

    /** Adds history for n1 that expired a day ago, with one row and one copy for each id that the query returns. */
    private void addExpiredCopies(String jobIds) {
        db.sql("""
                insert into ingest_gc.collected_job (job_id, batch_id, run_id, namespace_id, organization_id, fields,
                                                     collected_at, kept_until, restorable_until)
                select id, gen_random_uuid(), gen_random_uuid(), 'n1', 'o1', '{private}',
                       now() - interval '31 days', now() - interval '1 day', now() - interval '1 day'
                from (%s) jobs (id)""".formatted(jobIds));
    }

    /**
     * A run that crashes after it has marked a row stores no review. If the hold then ends, the holds are again as the
     * last stored review saw them, and only the date shows that the review is out of date.
     */
    @Test
    void aCopyPreservedByAHoldThatNoReviewSawIsErasedOnTheNextDay() {
        sweep().ok();
        addExpiredCopies("select 'j1'");
        db.sql("update ingest_gc.collected_job set preserved = true");

        db.sql("""
                update ingest_gc.run set holds_reviewed = replace(holds_reviewed, day::text, (day - 1)::text)
                from cast(now() at time zone 'UTC' as date) day""");
        sweep().ok();

        assertThat(db.count(HostDb.COPIES)).isZero();
    }

    /** In the second case, a hold with a minimum age, which preserves no records, takes the place of the first. */
    @ParameterizedTest
    @ValueSource(strings = {"until = now()", "min_age = '90 days', since = now()"})
    void theNextSweepErasesACopyWhoseHoldHasEndedThoughItsRowRemains(String change) {
        addExpiredCopies("select 'j1'");
        db.sql(HOLD);
        sweep().ok();
        assertThat(db.count(HostDb.COPIES)).isOne();

        db.sql("update ingest_gc.hold set " + change);
        sweep().ok();

        assertThat(db.count(HostDb.COPIES)).isZero();
    }

    @Test
    void heldHistoryWithoutACopyIsKeptAndNoHeldRowIsWrittenTwice() {
        addExpiredCopies("values ('copy'), ('history')");
        db.sql("update ingest_gc.collected_job set fields = null, restorable_until = null where job_id = 'history'");
        db.sql(HOLD);
        String rows = "select job_id, xmin from ingest_gc.collected_job where preserved order by 1";
        sweep().ok();
        List<String> marked = db.sql(rows);

        db.sql(HOLD.replace("n1", "n2"));
        sweep().ok();

        assertThat(db.sql(rows)).hasSize(2).isEqualTo(marked);
    }

    /** A step reviews 2,000 rows, and the job at the end of the first step was collected twice. */
    @Test
    void aReviewMissesNoRowBetweenItsStepsAndSaysWhenItWasCutShort() {
        addExpiredCopies("select lpad(n::text, 4, '0') from generate_series(1, 2001) n union all select '2000'");
        Database database = database();
        String markAll = "update ingest_gc.collected_job set preserved = true";

        db.sql(markAll);
        assertThat(Expiry.reviewPreserved(database, new Deadline(Duration.ZERO, new Cancellation())))
                .isFalse();

        db.sql(markAll);
        assertThat(Expiry.reviewPreserved(database, Deadline.never(new Cancellation())))
                .isTrue();
        assertThat(db.count("ingest_gc.collected_job where preserved")).isZero();
    }

    @Test
    void aCopyThatIsHeldOrStillRestorableCountsNeitherAsOverdueNorAsPrunable() {
        addExpiredCopies("values ('held'), ('restorable')");
        db.sql("""
                insert into ingest_gc.hold (kind, id, who) values ('job', 'held', 'counsel');
                update ingest_gc.collected_job set restorable_until = now() + interval '1 day'
                where job_id = 'restorable'""");
        Database database = database();

        assertThat(Expiry.overdueSeconds(database)).isZero();
        assertThat(Expiry.countPrunable(DSL.trueCondition()).one(database, Long.class))
                .isZero();
    }
}
