package ingestgc.archive;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.lab.Receiver;
import ingestgc.lab.Result;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ErasureTest extends Scenario {
    private void daysPass(int days) {
        db.sql("""
                update ingest_gc.owner set gone_since = gone_since - '%1$s days'::interval;
                update ingest_gc.collected set at = at - '%1$s days'::interval, kept_until = kept_until - '%1$s days'::interval,
                    restorable_until = restorable_until - '%1$s days'::interval;
                update ingest_gc.run set started_at = started_at - '%1$s days'::interval, kept_until = kept_until - '%1$s days'::interval;
                update ingest_gc.delivery set finished_at = finished_at - '%1$s days'::interval, kept_until = kept_until - '%1$s days'::interval
                """.formatted(days));
    }

    /** Which of our tables hold this text. */
    private List<String> holding(String text) {
        return db.sql("select tablename from pg_tables where schemaname = 'ingest_gc' order by 1").stream()
                .filter(table -> db.count("ingest_gc." + table + " t where t::text like '%" + text + "%'") > 0)
                .toList();
    }

    @Test
    void aCopyLastsForItsOwnWindowWhateverALaterRunIsGiven() {
        db.job("week", "n1");
        sweep().ok();
        db.job("month", "n1");
        sweep("--undo-window 30d").ok();
        db.job("none", "n1");
        assertThat(sweep("--undo-window 0").at("undo", "deleted")).isEqualTo("false 1");
        assertThat(db.sql("select job_id from ingest_gc.copy order by 1")).containsExactly("month", "week");

        daysPass(8);
        assertThat(cli("restore week --json").at("notRestored/0/reason")).isEqualTo("no-copy");
        sweep("--history 1d").ok();

        assertThat(db.sql("select job_id from ingest_gc.copy")).containsExactly("month");
        cli("restore month").ok();
    }

    @Test
    void aRunWithoutHistoryKeepsWhatWasStoredUnderALongerOne() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.job("long", "n1");
        String run = sweep("--history 365d").at("runId");
        db.job("short", "n1");
        sweep().ok();
        daysPass(100);

        sweep("--namespace n1").ok();

        assertThat(cli("history --json").json().findValuesAsString("id")).containsExactly("long");
        assertThat(db.sql("select job_id from ingest_gc.event")).containsExactly("long");
        assertThat(cli("status").out()).contains(run);
        sweep("--history 60d").ok();
        assertThat(db.count("ingest_gc.collected") + db.count("ingest_gc.event"))
                .isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"namespace", "organization"})
    void aDayAfterItsOwnerWentNothingOfAJobsContentIsLeft(String owner) {
        db.namespace("n2", "o2").job("other", "n2");
        db.job("j1", "n1");
        db.sql("update ingest_job set name = 'private', \"externalId\" = 'private' where id = 'j1'");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.endpoint("w2", "o1", receiver.on("/gone", Receiver.status(410)));
        sweep().ok();
        db.sql("delete from " + owner + " where id in ('n1', 'o1')");
        sweep().ok();
        assertThat(holding("private")).containsExactly("collected", "copy", "event");

        daysPass(1);
        sweep().ok();

        assertThat(holding("private")).isEmpty();
        assertThat(deliveries()).containsExactly("delivered 1", "cancelled 1 its namespace was deleted");
        assertThat(cli("history --json --organization o1")
                        .at("jobs/0/id", "jobs/0/externalId", "jobs/0/restorableUntil"))
                .isEqualTo("j1 null null");
        cli("restore other").ok();
    }

    @Test
    void anOwnerThatIsBackWithinTheDayLosesNothing() {
        db.job("j1", "n1");
        sweep().ok();
        db.sql("delete from organization");
        sweep().ok();
        db.namespace("n1", "o1");
        daysPass(2);

        sweep().ok();

        cli("restore j1").ok();
    }

    @Test
    void forgettingDropsABodyOnlyWhenNoOtherDeliveryNeedsIt() {
        db.job("j1", "n1");
        List.of("w1", "w2").forEach(id -> db.endpoint(id, "o1", receiver.on("/", Receiver.status(410))));
        sweep().ok();

        cli("forget --endpoint w1").ok();
        assertThat(db.count("ingest_gc.event where body is not null")).isOne();
        cli("forget --endpoint w2").ok();
        assertThat(db.count("ingest_gc.event where body is not null")).isZero();
    }

    @Test
    void pruningThatIsTooSlowShrinksAndPruningThatFailsStopsNothing() {
        db.jobs("j", 300, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();
        daysPass(40);
        db.sql("""
                create function slow() returns trigger language plpgsql as $$ begin
                    if (select count(*) from gone) > 50 then raise query_canceled; end if; return null; end $$;
                create trigger slow after delete on ingest_gc.delivery referencing old table as gone execute function slow();
                create function broken() returns trigger language plpgsql as $$ begin raise 'broken'; end $$;
                create trigger broken before delete on ingest_gc.hold execute function broken()""");
        db.job("new", "n1");

        Result result = sweep();

        assertThat(result.outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(result.err()).contains("pruning holds failed");
        assertThat(deliveries()).containsExactly("delivered 1");
    }
}
