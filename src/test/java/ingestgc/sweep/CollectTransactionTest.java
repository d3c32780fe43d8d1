package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.batch.Batch;
import ingestgc.batch.Batch.Owner;
import ingestgc.batch.BatchOutcome;
import ingestgc.batch.BatchOutcome.Busy;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchOutcome.Failed;
import ingestgc.batch.BatchOutcome.Stopped;
import ingestgc.batch.BatchRunner;
import ingestgc.batch.Candidate;
import ingestgc.batch.StopReason;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.Retention;
import ingestgc.fixture.HostDb;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.lab.RenderSql;
import ingestgc.rule.Rules;
import ingestgc.schema.Migrations;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Settings;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import org.jooq.TableField;
import org.jooq.impl.DSL;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The block of {@code sql/collect.sql} alone. In a real run, the scan would cover for a gap in it. */
public class CollectTransactionTest extends Scenario {
    private static final String[] JOBS = {"garbage", "running", "young", "documented", "held"};
    private static final UUID RUN = new UUID(0, 1);

    public static Rules defaultRules(Instant now) {
        return new Rules(
                new Settings(Map.of(), Map.of(), null)
                        .runSettings(Settings.Use.PREVIEW)
                        .sweep()
                        .selection(),
                now,
                new SchemaState(Migrations.LATEST, List.of("hold"), List.of(), true),
                Optional.empty());
    }

    /** It takes the lease too. */
    static BatchRunner runner(Database database, HostDb db) {
        db.sql("update ingest_gc.lease set holder = ?", RUN);
        Bookkeeping bookkeeping =
                new Bookkeeping(new Retention(Duration.ofDays(30), false), Duration.ofDays(7), true, true);
        return new BatchRunner(
                new CommitResolver(database, RUN),
                new CollectTransaction(defaultRules(Instant.now()), bookkeeping, DSL.trueCondition()));
    }

    static Batch batchOf(List<String> ids) {
        return new Batch(
                ids.stream().map(id -> new Candidate(id, "n1", "o1", "")).toList(), Optional.empty());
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

    private BatchOutcome collectAll() {
        return runner(database(), db).run(batchOf(List.of(JOBS)));
    }

    @Test
    void onlyFinishedOldJobsAreLocked() {
        HostDb gate = stallDeletes();
        CompletableFuture<BatchOutcome> batch = beside(this::collectAll);
        awaitStalledDelete();

        assertThat(db.sql("select id from ingest_job for update skip locked"))
                .containsExactlyInAnyOrder("running", "young");
        gate.sql("commit");
        assertThat(batch.join()).isInstanceOf(Committed.class);
    }

    @Test
    void theDeleteChecksEveryRuleAndTouchesNoCounterForNothing() {
        db.sql("update namespace set status = 'DELETING'");
        assertThat(collectAll()).isInstanceOf(Committed.class);
        assertSurvivors(JOBS);
        assertThat(db.sql("select \"updatedAt\" from namespace")).containsExactly("2024-01-01 00:00:00");

        db.sql("update namespace set status = 'ACTIVE'");
        collectAll();
        assertSurvivors("running", "young", "documented", "held");
    }

    @ParameterizedTest
    @CsvSource({"NAMESPACE, n1", "ORGANIZATION, o1"})
    void aLockedOwnerComesBackAsAValueAndUndoesTheDelete(IdKind kind, String id) {
        host("update " + kind.label() + " set name = 'locked'");

        assertThat(collectAll()).isEqualTo(new Busy(Set.of(new Owner(kind, id))));
        assertSurvivors(JOBS);
        assertThat(db.count("ingest_gc.collected_job") + db.count("ingest_gc.batch"))
                .isZero();
    }

    @Test
    void aPauseComesBackAsAValue() {
        cli("pause").ok();

        assertThat(collectAll()).isEqualTo(new Stopped(StopReason.PAUSED));
        assertSurvivors(JOBS);
    }

    @Test
    void aTriggerThatSkipsTheUpdateOfACounterUndoesTheDelete() {
        db.sql("""
                create function skip() returns trigger language plpgsql as $$ begin return null; end $$;
                create trigger skip before update on organization for each row execute function skip()""");

        assertThat(collectAll()).isInstanceOf(Failed.class);
        assertSurvivors(JOBS);
    }

    /** The role has only what the script grants, so a rule that reads another column fails here. */
    @ParameterizedTest
    @ValueSource(strings = {"sql/role.sql", "sql/reader.sql"})
    void theRoleScriptsGrantEveryColumnThatTheRulesRead(String script) {
        String role = role(read(script)
                .replaceAll("create role ingest_gc(_reader)? login;", "")
                .replace("grant select on public.ingest_job to ingest_gc;", "")
                .replaceAll("(?<=to |authorization |grant |role\\(')ingest_gc(_reader)?", "ROLE"));

        assertThat(HostTables.RULE_COLUMNS)
                .allSatisfy(column -> assertThat(db.sql(
                                "select has_column_privilege(?, ?, ?, 'select')",
                                role,
                                HostTables.storedName(((TableField<?, ?>) column).getTable()),
                                column.getName()))
                        .as("%s", column)
                        .containsExactly("t"));
        assertThat(sweep("--dry-run").ok().number("eligible")).isOne();
    }

    @Test
    void theRenderedBlockForReadingIsCurrent() {
        String sent = RenderSql.sent(db);
        UnaryOperator<String> words = sql -> sql.replaceAll("(?m)^ *--.*", "").replaceAll("\\s+", "");

        assertThat(RenderSql.FILE).as("run mvn -q -Dlab=RenderSql").hasContent(RenderSql.readable(sent));
        assertThat(words.apply(read(RenderSql.FILE.toString()))).isEqualTo(words.apply(sent));
    }
}
