package ingestgc.settings;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import ingestgc.output.Terminal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The command that shows and changes the stored settings. */
class SettingsCommandTest extends Scenario {
    private String stored() {
        return cli("settings --json")
                .ok()
                .at("scheduleSettings")
                .replace("\"", "")
                .replaceAll(",?webhook-allow:[^,}]*", "");
    }

    private Result preview(String arguments) {
        String before = ourRows();
        Result result = cli("settings --json " + arguments);
        assertThat(result.exit()).as("%s", result).isEqualTo(2);
        assertThat(result.at("stored")).isEqualTo("false");
        assertThat(ourRows()).isEqualTo(before);
        return result;
    }

    @Test
    void itShowsEachValueItsSourceAndAnyVariableThatDiffers() {
        store("grace=30d");
        environment.putAll(Map.of("INGEST_GC_GRACE", "720h", "INGEST_GC_HISTORY", "1d"));

        assertThat(cli("settings").ok().out().replaceAll(" +", " ").lines().map(String::strip))
                .contains(
                        "grace 30d stored", "max-rate none default", "history 30d default INGEST_GC_HISTORY gives 1d");
        assertThat(cli("settings --json").json().get("settings")).hasSize(15);
    }

    @Test
    void setChangesOnlyWhatItNamesUnsetReturnsToTheDefaultAndBothAreAuditedWithTheOldValues() {
        db.namespace("n2", "o2");
        store("grace=30d exclude-organization=o1 MAX_RATE=100");
        Result set = cli("settings set --yes --json", "exclude-organization=org_o2, o1", "grace=720h")
                .ok();
        assertThat(set.at("changes", "newlyCollectable", "stored"))
                .isEqualTo("[{\"name\":\"exclude-organization\",\"from\":\"o1\",\"to\":\"o1,org_o2\"}] null true");

        cli("settings unset grace --yes").ok();

        assertThat(stored()).isEqualTo("{exclude-organization:o1,org_o2,max-rate:100}");
        assertThat(cli("status --json").json().get("actions").findValuesAsString("result"))
                .startsWith("grace was 30d and is 24h (default).", "exclude-organization was o1 and is o1,org_o2.");
    }

    @Test
    void applyReplacesTheWholeSetAndWhatSettingsPrintsCanBeAppliedAgain(@TempDir Path folder) throws IOException {
        store("grace=30d max-rate=100");
        Path saved = Files.writeString(
                folder.resolve("saved.yaml"), cli("settings --json").at("scheduleSettings"));
        Path file = Files.writeString(folder.resolve("gc.yaml"), "max-jobs: 5\nhistory: 90d\ngrace: 2d");
        environment.put("INGEST_GC_GRACE", "3d");

        cli("settings apply --yes --undo-window 1d --config " + file).ok();
        assertThat(cli("settings --json").at("scheduleSettings"))
                .isEqualTo("{\"grace\":\"3d\",\"history\":\"90d\",\"undo-window\":\"1d\"}");

        environment.remove("INGEST_GC_GRACE");
        db.sql("drop schema ingest_gc cascade");
        cli("settings apply --yes --config " + saved).ok();
        assertThat(stored()).isEqualTo("{grace:30d,max-rate:100}");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "set grace=720h",
                "unset history",
                "set grace=30d --yes",
                "apply --grace P30D --webhook-allow 127.0.0.1"
            })
    void aCommandThatWouldChangeNothingSucceedsAndWritesNothing(String arguments) {
        store("grace=30d");
        String before = ourRows();

        assertThat(cli("settings --json " + arguments).ok().at("changes", "stored"))
                .isEqualTo("[] false");
        assertThat(ourRows()).isEqualTo(before);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            set grace=7                          | bad grace "7"
            set grace=7d history=soon            | bad history
            set grace=                           | settings unset grace
            set grace 7d                         | expected NAME=VALUE
            set grace=7d GRACE=8d                | given twice
            set grase=7d                         | did you mean grace?
            set max-jobs=5                       | INGEST_GC_MAX_JOBS
            set pushgateway=http://u:hunter2@h   | not stored in the database
            set exclude-organization=o1,o22      | no organization has the id o22
            set grace-empty=3d                   | needs the watch
            set grace=7d --history 1d            | settings set NAME=VALUE
            set grace=6m                         | write 6min for minutes, or 180d for months
            unset grase                          | did you mean grace?
            unset organization=o1                | only an exclusion list
            unset exclude-organization=          | is empty
            unset exclude-organization=o1        | does not have o1
            unset                                | name the settings
            apply                                | nothing to apply
            apply --max-jobs 5                   | nothing to apply
            apply grace=7d                       | is for `settings set`
            """)
    @Tag("unmigrated")
    void aBadChangeIsRefusedBeforeAnythingIsCreated(String arguments, String message) {
        Result result = cli("settings --yes " + arguments);

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains(message).doesNotContain("hunter2");
        assertThat(db.count("pg_namespace where nspname = 'ingest_gc'")).isZero();
    }

    @Test
    void aValueThatNeedsAGrantWhichTheRoleLacksIsRefused() {
        scheduledRole("sql/role.sql");

        Result result = cli("settings set max-replica-lag=10s --yes");

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains("would stop every run", "grant pg_read_all_stats");
        store("grace=7d");
    }

    @Test
    void thePreviewCountsAndListsExactlyTheJobsThatOnlyTheNewValuesWouldDelete() {
        db.namespace("n2", "o2").namespace("short", "o1").jobs("lost", 3, "short");
        db.sql("update namespace set \"totalDocuments\" = 3 where id = 'short'");
        db.job("anyway", "n1");
        db.job("excluded", "n2");
        List.of("young", "held", "useful").forEach(id -> db.job(id, "n1", "FAILED", "1 day"));
        db.job("running", "n1", "PROCESSING", "1 day");
        db.sql(HostDb.insertDocument("useful"));
        cli("hold held").ok();
        store("grace=7d exclude-organization=o2");

        assertThat(preview("set grace=7min --list")
                        .at("changes/0/from", "changes/0/to", "newlyCollectable", "jobs/0/id"))
                .isEqualTo("7d 7min 1 young");
        assertThat(cli("settings set grace=7min").out()).contains("would delete now: 1. Add --list", "Add --yes");
        assertThat(preview("set grace=90d").number("newlyCollectable")).isZero();
        assertThat(preview("unset exclude-organization --list").at("newlyCollectable", "jobs/0/id"))
                .isEqualTo("1 excluded");
        assertThat(preview("set max-missing-documents=100%").number("newlyCollectable"))
                .isEqualTo(3);

        long promised = preview("apply --max-missing-documents 100% --grace 3h").number("newlyCollectable");
        sweep();
        cli("settings apply --max-missing-documents 100% --grace 3h --yes").ok();
        assertThat(sweep().ok().number("deleted")).isEqualTo(promised).isEqualTo(5);
    }

    @Test
    void thePreviewCountsTheRecordsThatAShorterHistoryWouldErase() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.jobs("j", 3, "n1");
        store("history=365d");
        sweep().ok();
        cli("hold j00001").ok();
        moveClock("100 days");
        sweep().ok();

        assertThat(preview("unset history").at("newlyExpired"))
                .isEqualTo("{\"runs\":0,\"collectedJobs\":0,\"webhooks\":0}");
        assertThat(preview("set history=30d").at("newlyExpired"))
                .isEqualTo("{\"runs\":1,\"collectedJobs\":2,\"webhooks\":2}");

        store("history=30d");
        sweep().ok();
        assertThat(List.of("run", "collected_job", "delivery"))
                .map(table -> db.count("ingest_gc." + table))
                .containsExactly(2L, 1L, 1L);
    }

    @Test
    void anIdThatAgentsetDeletesLaterStopsNeitherTheScheduleNorAChange() {
        db.namespace("n2", "o2").namespace("n3", "o3");
        store("exclude-organization=org_o2 organization=o1,o2");
        db.sql("delete from organization where id = 'o2'");
        moveClock("400 days");
        sweep("--organization o1").ok();

        sweep().ok();
        assertThat(preview("set grace=3h").number("newlyCollectable")).isZero();
        store("grace=3h exclude-organization=o2,o3");
    }

    @Test
    void aStoredValueThatHasComeToStopEveryRunStopsNoChange() {
        db.job("j1", "n1");
        db.sql(read("sql/watch.sql"));
        store("grace-empty=3d");
        db.sql(read("sql/unwatch.sql"));

        assertThat(preview("set grace=3h").number("newlyCollectable")).isZero();
        store("grace=3h");
        assertThat(preview("unset grace-empty").number("newlyCollectable")).isOne();
    }

    @Test
    void itWorksOnACloneAndDuringAPauseAndNeedsNoKey() {
        cli("pause").ok();
        db.sql("update ingest_gc.home set addresses = '{}'");

        store("webhooks=agentset");
        store("grace=2d");

        assertThat(stored()).isEqualTo("{grace:2d,webhooks:agentset}");
    }

    @Test
    void ofTwoChangesAtOnceTheLaterIsRefused() {
        Proxy.Hold storing = proxy().hold(Statement.STORE_SETTINGS);
        Running first = start("settings set grace=2d --yes");
        storing.await();
        environment.put("DATABASE_URL", db.url());
        store("history=90d");
        storing.release();

        assertThat(first.result().exit()).isOne();
        assertThat(stored()).isEqualTo("{history:90d}");
    }

    @Test
    void setAddsExclusionsUnsetRemovesThemAndApplyReplacesThem() {
        db.namespace("n2", "o2").namespace("n3", "o3").job("j1", "n1");
        store("exclude-organization=o1 exclude-namespace=n1 organization=o1,o2");

        store("exclude-organization=o2,o3 exclude-namespace=ns_n1,n2 organization=o1");
        assertThat(stored()).isEqualTo("{exclude-namespace:n1,n2,exclude-organization:o1,o2,o3,organization:o1}");
        assertThat(cli("settings unset exclude-organization=o2,o9 --yes").exit())
                .isEqualTo(2);
        cli("settings unset exclude-organization=org_o2 exclude-namespace=n2,n1 --yes")
                .ok();
        assertThat(stored()).isEqualTo("{exclude-organization:o1,o3,organization:o1}");
        sweep().ok();
        assertSurvivors("j1");

        assertThat(preview("apply --exclude-organization o3").at("changedItems/1", "newlyCollectable"))
                .isEqualTo("{\"name\":\"exclude-organization\",\"change\":\"removed\",\"item\":\"o1\"} 1");
    }

    @Test
    void longListsAreShownWholeAndAChangeNamesTheOrganizationsThatItAddsAndRemoves() {
        List<String> ids = IntStream.range(0, 100)
                .mapToObj("cm3k9x2p40000l708h5qv%04d"::formatted)
                .toList();
        ids.forEach(id -> db.namespace("n" + id, id));
        db.sql("update organization set name = 'Name ' || right(id, 2)");
        store("exclude-organization=" + String.join(",", ids.subList(0, 8)));
        terminal = Optional.of(new Terminal(80));

        assertThat(cli("settings").ok().out()).contains(ids.subList(0, 8));
        assertThat(cli("settings apply --exclude-organization " + String.join(",", ids.subList(1, 9)))
                        .out())
                .containsPattern("removed +" + ids.get(0) + " \\(Name 00\\)")
                .containsPattern("added +" + ids.get(8) + " \\(Name 08\\)")
                .doesNotContain(ids.get(1));

        environment.put("INGEST_GC_EXCLUDE_ORGANIZATION", String.join(" ", ids.subList(0, 20)));
        String suggested = sweep().at("error").replaceFirst(".*`ingest-gc (settings set .*?)`.*", "$1");
        cli(suggested + " --yes").ok();
        sweep().ok();
        environment.put("INGEST_GC_EXCLUDE_ORGANIZATION", String.join(" ", ids));
        assertThat(sweep().at("error")).contains("see `ingest-gc settings`").doesNotContain("...");
        assertThat(cli("settings").ok().out()).contains(ids);
    }

    @Test
    void aSuggestedCommandQuotesWhatAShellWouldInterpret() {
        environment.put("INGEST_GC_ORGANIZATION", "a;b'c");

        assertThat(sweep().at("error")).contains("`ingest-gc settings set 'organization=a;b'\\''c'`");
    }

    @Test
    @Tag("unmigrated")
    void applyAcceptsAFileWithoutStoredSettingsUnlessThatWouldClearSome(@TempDir Path folder) throws IOException {
        String apply = "settings apply --yes --config " + Files.writeString(folder.resolve("saved.json"), "{}");

        assertThat(cli(apply).ok().out()).contains("That changes nothing");
        store("grace=7d");
        assertThat(cli(apply).exit()).isEqualTo(2);

        assertThat(stored()).isEqualTo("{grace:7d}");
    }

    @Test
    void applyNamesEveryUnknownId() {
        assertThat(cli("settings apply --organization o1,o7,o8 --exclude-namespace n7 --exclude-organization o9")
                        .err())
                .contains("organization: no organization has the id o7 or o8", "the id n7", "the id o9");
    }

    @Test
    void switchingToAgentsetSaysThatEverySenderNeedsTheKey() {
        assertThat(cli("settings set webhooks=agentset").out()).contains("TRIGGER_SECRET_KEY");
        assertThat(cli("settings set webhooks=agentset --yes").ok().out()).contains("TRIGGER_SECRET_KEY");
    }

    @Test
    void minutesThatAnEarlierReleaseStoredKeepTheirMeaningAndArePrintedUnambiguously() {
        db.namespace("n2", "150m").job("young", "n1", "COMPLETED", "149 minutes");
        db.job("old", "n1", "COMPLETED", "151 minutes");
        db.sql("insert into ingest_gc.schedule_setting values ('grace', '150m', now()),"
                + " ('exclude-organization', '150m', now())");

        sweep().ok();

        assertSurvivors("young");
        assertThat(stored()).isEqualTo("{exclude-organization:150m,grace:150min}");
        assertThat(cli("settings set grace=2h30m --json").ok().at("changes")).isEqualTo("[]");
        store("history=90d");
        assertThat(stored()).isEqualTo("{exclude-organization:150m,grace:150min,history:90d}");
    }
}
