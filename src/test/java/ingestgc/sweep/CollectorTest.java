package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.Scenario;
import ingestgc.db.DatabaseException;
import ingestgc.db.Limits;
import ingestgc.db.OurSchema;
import ingestgc.db.Retention;
import ingestgc.host.Candidate;
import ingestgc.host.Counters;
import ingestgc.host.Counters.Moved;
import ingestgc.lab.HostDb;
import ingestgc.rule.Rules;
import ingestgc.settings.Settings;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import org.jooq.Condition;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each statement alone. In a real run one would cover for a gap in another. */
class CollectorTest extends Scenario {
    private static final String[] JOBS = {"garbage", "running", "young", "documented", "held"};
    private static final List<Candidate> BATCH = candidates(List.of(JOBS));

    private final Collector collector = defaultCollector();

    static List<Candidate> candidates(List<String> ids) {
        return ids.stream().map(id -> new Candidate(id, "n1", "o1", "")).toList();
    }

    static Rules defaultRule() {
        return new Rules(
                new Settings(Map.of(), Map.of(), null).run(false).sweep().selection(),
                Instant.now(),
                new OurSchema(0, List.of("hold"), List.of(), true),
                Optional.empty());
    }

    static Collector defaultCollector() {
        Duration day = Duration.ofDays(1);
        return new Collector(defaultRule(), UUID.randomUUID(), new Keeping(new Retention(day, false), day, true, true));
    }

    static Collector.Locked asIfLocked(List<String> ids) {
        return new Collector.Locked("{" + String.join(",", ids) + "}", true, false, List.of(), List.of("id"));
    }

    @BeforeEach
    void oneJobOfEachKind() {
        db.job("garbage", "n1");
        db.job("running", "n1", "PROCESSING", "30 days");
        db.job("young", "n1", "FAILED", "1 hour");
        db.job("documented", "n1");
        db.job("held", "n1");
        db.sql(HostDb.insertDocument("documented"));
        cli("hold held").ok();
    }

    private Moved delete(Condition underLock) {
        UUID batch = UUID.randomUUID();
        return transaction(
                Limits.BATCH,
                tx -> Counters.after(
                        tx, collector.delete(batch, BATCH, asIfLocked(List.of(JOBS))), batch, -1, underLock));
    }

    @Test
    void onlyFinishedOldJobsAreLockedAndNoneIsWaitedFor() {
        Supplier<List<String>> lock = () -> db.sql(
                "select unnest(?::text[])",
                transaction(Limits.BATCH, tx -> collector.lock(BATCH).one(tx, Collector.Locked.class))
                        .jobs());

        assertThat(lock.get()).containsExactlyInAnyOrder("documented", "garbage", "held");
        host(HostDb.insertDocument("garbage"));
        assertThat(lock.get()).containsExactlyInAnyOrder("documented", "held");
    }

    @Test
    void theDeleteChecksTheWholeRuleAndTouchesNoCounterForNothing() {
        db.sql("update namespace set status = 'DELETING'");
        delete(DSL.trueCondition());
        assertSurvivors(JOBS);
        assertThat(db.sql("select \"updatedAt\" from namespace")).containsExactly("2024-01-01 00:00:00");

        db.sql("update namespace set status = 'ACTIVE'");
        delete(DSL.trueCondition());
        assertSurvivors("running", "young", "documented", "held");
    }

    @Test
    void ownersThatAreHeldOrFailTheRuleUnderTheirLocksUndoTheDelete() {
        assertThatThrownBy(() -> delete(DSL.falseCondition())).isNotInstanceOf(DatabaseException.class);
        host("update organization set name = 'held'");
        assertThatThrownBy(() -> delete(DSL.trueCondition())).isNotInstanceOf(DatabaseException.class);

        assertSurvivors(JOBS);
    }
}
