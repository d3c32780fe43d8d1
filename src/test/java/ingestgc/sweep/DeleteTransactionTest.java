package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.Scenario;
import ingestgc.db.Retention;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.JobColumns;
import ingestgc.lab.HostDb;
import ingestgc.rule.Rules;
import ingestgc.schema.Migrations;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.jooq.Condition;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each statement alone. In a real run one would cover for a gap in another. */
public class DeleteTransactionTest extends Scenario {
    private static final String[] JOBS = {"garbage", "running", "young", "documented", "held"};
    private static final UUID RUN = new UUID(0, 1);

    public static Rules defaultRules(Instant now) {
        return new Rules(
                new Settings(Map.of(), Map.of(), null)
                        .runSettings(SCHEDULED, false)
                        .sweep()
                        .selection(),
                now,
                new SchemaState(Migrations.LATEST, List.of("hold"), List.of(), true),
                Optional.empty());
    }

    static DeleteTransaction defaultTransaction(Instant now) {
        return new DeleteTransaction(
                defaultRules(now),
                new Bookkeeping(new Retention(Duration.ofDays(30), false), Duration.ofDays(7), true, true));
    }

    /** Step 1 for these jobs of n1, as if they were all locked too. */
    static Sql asIfLocked(List<String> ids, JobColumns columns) {
        Batch batch = Batch.of(
                ids.stream().map(id -> new Candidate(id, "n1", "o1", "")).toList());
        return DeleteTransaction.input(UUID.randomUUID(), batch, columns)
                .then(Sql.of("select set_config('ingest_gc.locked', current_setting('ingest_gc.jobs'), true)"));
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

    private void delete(Condition underLock) {
        JobColumns columns = JobColumns.read(database());
        transaction(
                TransactionProfile.BATCH,
                asIfLocked(List.of(JOBS), columns)
                        .then(defaultTransaction(Instant.now()).delete(RUN, columns))
                        .then(DeleteTransaction.moveCountersAndCommit("-", underLock))::run);
    }

    /** After a change, read the difference, and then write the file again with -Dgolden=write. */
    @Test
    void itsSqlIsThatOfTheGoldenFile() throws IOException {
        JobColumns columns = JobColumns.read(database());
        Path golden = Path.of("src/test/resources/delete-transaction.sql");
        String sql = TransactionProfile.BATCH
                        .prologue()
                        .then(DeleteTransaction.input(
                                new UUID(0, 2), Batch.of(List.of(new Candidate("j1", "n1", "o1", ""))), columns))
                        .then(defaultTransaction(Instant.parse("2026-01-02T03:00:00Z"))
                                .render(RUN, columns))
                + "\n";
        if (System.getProperty("golden", "").equals("write")) {
            Files.writeString(golden, sql);
        }

        assertThat(golden).hasContent(sql);
    }

    @Test
    void onlyFinishedOldJobsAreLockedAndNoneIsWaitedFor() {
        Sql lock = asIfLocked(List.of(JOBS), JobColumns.read(database()))
                .then(defaultTransaction(Instant.now()).lockJobs())
                .then(Sql.of("select unnest(current_setting('ingest_gc.locked')::text[])"));

        assertThat(lock.list(database(), String.class)).containsExactlyInAnyOrder("documented", "garbage", "held");
        host(HostDb.insertDocument("garbage"));
        assertThat(lock.list(database(), String.class)).containsExactlyInAnyOrder("documented", "held");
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
    void ownersThatAreLockedOrFailTheRuleUnderTheirLocksUndoTheDelete() {
        assertThatThrownBy(() -> delete(DSL.falseCondition())).hasMessage("busy n1");
        host("update organization set name = 'locked'");
        assertThatThrownBy(() -> delete(DSL.trueCondition())).hasMessage("busy o1");

        assertSurvivors(JOBS);
    }
}
