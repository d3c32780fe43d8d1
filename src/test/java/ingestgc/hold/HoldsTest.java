package ingestgc.hold;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class HoldsTest extends Scenario {
    @Test
    void statusMentionsMoreRowsOnlyIfThereAreAny() {
        db.jobs("many", 21, "n1");
        cli(
                        "hold",
                        db.sql("select id from ingest_job where id like 'many%' order by id limit 20")
                                .toArray(String[]::new))
                .ok();
        assertThat(cli("status").ok().out()).contains("many00020").doesNotContain("--all");

        cli("hold many00021").ok();
        assertThat(cli("status").ok().out()).contains("--all shows the rest");
    }

    @BeforeEach
    void threeJobs() {
        db.namespace("n2", "o1").namespace("n3", "o2");
        List.of("1", "2", "3").forEach(n -> db.job("j" + n, "n" + n));
    }

    @ParameterizedTest
    @CsvSource({"job_j1, job, j1", "n2, namespace, j2", "org_o2, organization, j3"})
    void aHoldKeepsWhatItCoversUntilItIsReleased(String id, String kind, String kept) {
        cli("hold " + id + " --reason legal").ok();

        assertThat(sweep("--dry-run").number("eligible")).isEqualTo(2);
        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 2 deleted, 0 skipped, 0 failed");
        assertSurvivors(kept);
        assertThat(cli("explain --json " + kept).at("reasons")).isEqualTo("[\"hold\"]");
        assertThat(cli("status --json").at("paused", "holds/0/kind", "holds/0/reason", "holds/0/until", "holds/0/who"))
                .startsWith("null " + kind + " legal null ")
                .endsWith(" as postgres");

        cli("release " + id).ok();
        sweep().ok();
        assertSurvivors();
    }

    @ParameterizedTest
    @ValueSource(strings = {"pause", "hold o1 o2"})
    void aTimedOneEndsByItself(String command) {
        cli(command + " --for 2h").ok();
        assertThat(sweep().number("deleted")).isZero();

        db.sql("update ingest_gc.hold set until = until - interval '2 hours'");

        assertThat(sweep().number("deleted")).isEqualTo(3);
    }

    @Test
    void anUnknownIdHoldsNothingAndAnOwnersDeletionHarmsNothing() {
        assertThat(cli("hold n1 typo").exit()).isEqualTo(2);
        assertThat(cli("release typo").exit()).isEqualTo(2);
        cli("hold o2").ok();
        db.sql("delete from organization where id = 'o2'");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 2 deleted, 0 skipped, 0 failed");
        assertThat(cli("release o2 --json").at("released")).isEqualTo("1");
    }

    @ParameterizedTest
    @CsvSource({"pause, paused", "hold o1 o2, complete"})
    void theCommandWaitsForTheBatchUnderWayAndNothingGoesAfterIt(String command, String stop) {
        HostDb gate = stallDeletes();
        Running sweep = start("sweep --json --batch-size 1 --workers 1");
        awaitStalledDelete();
        Running hold = start(command);
        awaitBlockedSession();
        assertThat(hold.future()).isNotDone();
        gate.sql("commit");
        hold.result().ok();
        List<String> then = db.survivors();

        assertThat(sweep.result().ok().at("stop")).isEqualTo(stop);
        assertThat(db.survivors()).isEqualTo(then).contains("j2", "j3");
    }

    @Test
    void aPauseStopsSendingIsNoSuccessAndShowsInTheMetrics(@TempDir Path folder) {
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500), Receiver.status(200)));
        String success = sweep("--max-jobs 1").ok().at("runId");
        db.sql("update ingest_gc.run set finished_at = '2026-01-01Z' where id = ?::uuid", success);
        skipAhead();
        cli("pause --reason migration").ok();
        cli("hold n3").ok();

        assertThat(sweep("--metrics-file " + folder.resolve("m")).outcome())
                .isEqualTo("exit 0, paused: 0 deleted, 0 skipped, 0 failed");
        assertThat(cli("deliver").ok().out()).contains("Sending is paused");

        assertThat(receiver.requests()).hasSize(1);
        assertThat(cli("status --json").at("paused/reason", "lastSuccessAt"))
                .isEqualTo("migration 2026-01-01T00:00:00Z");
        assertThat(folder.resolve("m"))
                .content()
                .contains("ingest_gc_paused 1.0", "ingest_gc_holds{kind=\"namespace\"} 1.0");
        cli("resume").ok();
        assertThat(sweep().at("deleted", "webhooks/delivered")).isEqualTo("1 2");
    }

    @Test
    void exclusionsFromTheFileTheVariableAndTheFlagAddUp(@TempDir Path folder) throws IOException {
        store("exclude-namespace=n1,n2");
        environment.put("INGEST_GC_EXCLUDE_NAMESPACE", "n2");

        sweep("--exclude-namespace n3 --config "
                        + Files.writeString(folder.resolve("gc.yaml"), "exclude-namespace: [n1]"))
                .ok();

        assertSurvivors("j1", "j2", "j3");
    }

    @ParameterizedTest
    @ValueSource(strings = {"--exclude-organization org_o2", "--exclude-namespace n3", "--namespace n1,n2,n3"})
    void aListedOwnerThatIsDeletedLaterStopsNoOne(String flags) {
        sweep(flags + " --max-jobs 1").ok();
        db.sql("delete from organization where id = 'o2'");

        assertThat(sweep(flags).ok().err()).contains("no longer exists");
        assertSurvivors();
        cli("doctor " + flags).ok();
        assertThat(cli("doctor " + flags + ",typo").exit()).isEqualTo(2);
    }

    @Test
    void aRunWithAShortHistoryDoesNotMakeAnothersDeletedExclusionUnknown() {
        sweep("--exclude-organization o2").ok();
        db.sql("delete from organization where id = 'o2'");
        moveClock("2 hours");

        sweep("--namespace n1 --history 1h").ok();

        assertThat(sweep("--exclude-organization o2").ok().err()).contains("no longer exists");
    }

    @Test
    void statusRetryAndForgetKeepToTheListsOfTheirFlags() {
        List.of("o1", "o2").forEach(id -> db.endpoint("w-" + id, id, receiver.on("/", Receiver.status(410))));
        sweep().ok();

        assertThat(cli("status --json --organization o2")
                        .at("webhooks/parked", "endpoints/0/organization", "parked/0/job"))
                .isEqualTo("1 o2 j3");
        assertThat(cli("forget --json --all --organization o2").at("forgotten")).isEqualTo("1");
        assertThat(cli("retry --json --all --exclude-namespace n1").at("retried"))
                .isEqualTo("1");

        assertThat(deliveries())
                .map(text -> text.split(" ", 2)[0])
                .containsExactlyInAnyOrder("parked", "pending", "forgotten");
    }

    @Test
    void aGraceUnderTwoHoursIsWarnedOf() {
        assertThat(sweep("--dry-run --grace-failed 119min").err()).contains("under two hours");
        assertThat(sweep("--grace 2h").err()).doesNotContain("WARN");
    }

    @ParameterizedTest
    @CsvSource({"hold o1 o2, release o1 o2", "pause, resume"})
    void holdsStackAndNoCommandShortensOne(String place, String lift) {
        cli(place + " --reason legal").ok();
        cli(place + " --reason legal --for 1s").ok();
        cli(place + " --reason audit --for 2h").ok();
        cli(place + " --for 1s").ok();
        moveClock("1 hour");

        assertThat(sweep().number("deleted")).isZero();
        Result unclear = cli(lift);
        assertThat(unclear.exit()).isEqualTo(2);
        assertThat(unclear.err()).contains("legal", "audit", "--all");
        assertThat(cli(lift + " --reason typo").exit()).isEqualTo(2);
        assertThat(cli(lift + " --reason audit").ok().out()).contains("Still", "legal");
        assertThat(sweep().number("deleted")).isZero();

        cli(place + " --reason another").ok();
        cli(lift + " --all").ok();
        assertThat(sweep().number("deleted")).isEqualTo(3);
    }

    @Test
    void ofSeveralPausesStatusShowsTheOneThatEndsLast(@TempDir Path folder) {
        List.of("a --for 1h", "b --for 9h", "c --for 2h")
                .forEach(terms -> cli("pause --reason " + terms).ok());

        sweep("--metrics-file " + folder.resolve("m")).ok();

        assertThat(cli("status --json").at("paused/reason", "pauses/2/reason")).isEqualTo("b a");
        assertThat(folder.resolve("m")).content().contains("ingest_gc_paused 1.0");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "pause",
                "resume",
                "hold o1",
                "release o1",
                "migrate",
                "migrate --adopt",
                "deliver",
                "retry --all",
                "forget --all",
                "replay --endpoint w1 --since 1d",
                "restore j1",
                "reconcile --fix",
                "sweep"
            })
    @Tag("unmigrated")
    void noCommandWritesToADatabaseThatIsNotAgentsets(String command) {
        db.sql("drop schema public cascade; create schema public");

        Result result = cli(command);

        assertThat(result.exit()).isEqualTo(3);
        assertThat(result.err()).contains("ingest_job");
        assertThat(db.count("pg_namespace where nspname = 'ingest_gc'")).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"sweep --dry-run", "explain", "explain j1"})
    void aRoleThatCannotReadTheHoldsIsGivenTheGrantAndThenSeesThem(String command) {
        String administrator = environment.get("DATABASE_URL");
        role("grant select on all tables in schema public to ROLE");
        cli(command).ok();
        String reader = environment.put("DATABASE_URL", administrator);
        cli("hold o1 o2").ok();
        environment.put("DATABASE_URL", reader);

        Result refused = cli(command);

        assertThat(refused.exit()).isEqualTo(3);
        db.sql(refused.err().substring(refused.err().indexOf("run:") + 4));
        assertThat(cli(command).ok().out()).containsAnyOf("would delete 0 jobs", "Collectable: 0", "is kept.\n  hold");
    }

    @Test
    void anArgumentThatJavaCouldNotDecodeIsRefused() {
        Result result = cli("hold o1 --reason \uFFFD\uFFFD");

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains("argument 4", "LC_ALL=C.UTF-8");
        assertThat(db.count("ingest_gc.hold")).isZero();
    }
}
