package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.db.Limits;
import ingestgc.lab.HostDb;
import ingestgc.rule.Grace;
import ingestgc.rule.Rules;
import ingestgc.rule.Selection;
import ingestgc.sweep.Collector.Locked;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each statement alone. In a real run either would cover for a gap in the other. */
class CollectorTest extends Scenario {
    private static final String[] JOBS = {"garbage", "running", "young", "documented"};

    private final UUID run = UUID.randomUUID();
    private final Collector collector = new Collector(null, defaultRule(), run);

    static Rules defaultRule() {
        Duration day = Duration.ofDays(1);
        return new Rules(
                new Selection(new Grace(day, day, day), List.of(), List.of(), List.of(), List.of()), Instant.now());
    }

    @BeforeEach
    void oneJobOfEachKind() {
        cli("migrate").ok();
        db.job("garbage", "n1");
        db.job("running", "n1", "PROCESSING", "30 days");
        db.job("young", "n1", "FAILED", "1 hour");
        db.job("documented", "n1");
        db.sql(HostDb.insertDocument("documented") + "; set lock_timeout = '5s'");
    }

    private String lock(String organization) {
        Locked locked = transaction(
                Limits.HOLDING,
                tx -> collector
                        .lock(new Batch(organization, "n1", List.of(JOBS)))
                        .one(tx, Locked.class));
        return (locked.owned() ? "t " : "f ")
                + db.sql("select array(select unnest(?::text[]) order by 1)", locked.jobs())
                        .get(0);
    }

    private void delete() {
        Locked all = new Locked(true, true, false, "{" + String.join(",", JOBS) + "}");
        transaction(
                Limits.HOLDING,
                tx -> collector
                        .delete(UUID.randomUUID(), new Batch("o1", "n1", List.of(JOBS)), all)
                        .run(tx));
    }

    @Test
    void onlyFinishedOldJobsOfActiveOwnersAreLocked() {
        assertThat(lock("o1")).isEqualTo("t {documented,garbage}");
        assertThat(lock("a former organization")).isEqualTo("f {}");

        db.sql("update organization set status = 'DELETING'");

        assertThat(lock("o1")).isEqualTo("f {}");
    }

    @Test
    void ownersThatTheHostHoldsAreNotWaitedForAndNoJobIsLocked() {
        host("update organization set name = 'held'");

        assertThat(lock("o1")).isEqualTo("f {}");
    }

    @Test
    void theDeleteChecksTheWholeRuleAndTouchesNoCounterForNothing() {
        db.sql("update namespace set status = 'DELETING'");
        delete();
        assertSurvivors(JOBS);
        assertThat(db.sql("select \"updatedAt\" from namespace")).containsExactly("2024-01-01 00:00:00");

        db.sql("update namespace set status = 'ACTIVE'");
        delete();
        assertSurvivors("running", "young", "documented");
    }
}
