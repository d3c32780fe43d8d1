package ingestgc.settings;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.input.UsageException;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsTest {
    @TempDir
    private Path folder;

    private Path file(byte[] content) throws IOException {
        return Files.write(folder.resolve("gc.yaml"), content);
    }

    private Settings read(String yaml) throws IOException {
        return new Settings(Map.of(), Map.of(), file(yaml.getBytes(UTF_8)));
    }

    @Test
    void aFlagBeatsAVariableWhichBeatsTheFileWhichBeatsTheDefault() throws IOException {
        Path file = file("max-jobs: 1\nbatch-size: 1\nworkers: 1".getBytes(UTF_8));
        Map<String, String> variables = Map.of(
                "INGEST_GC_MAX_JOBS",
                "2",
                "INGEST_GC_BATCH_SIZE",
                "\"2\"\r",
                "INGEST_GC_CONFIG",
                file.toString(),
                "INGEST_GC_PORT",
                "set by Kubernetes",
                "INGEST_GC_SERVICE_HOST",
                "too",
                "INGEST_GC_PORT_9464_TCP_ADDR",
                "too");

        Settings settings = new Settings(Map.of("max-jobs", "3"), variables, null);

        assertThat(List.of(Setting.MAX_JOBS, Setting.BATCH_SIZE, Setting.WORKERS, Setting.WEBHOOK_MAX_ATTEMPTS))
                .map(settings::get)
                .containsExactly(3L, 2L, 1L, 10L);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "max-jobs: 7\nexclude-namespace: [0123, 1e5]\n",
                "\uFEFFmax-jobs: 7\r\n\r\nexclude-namespace:\r\n  - 0123\r\n  - 1e5\r\n",
                "---\n# a comment\n\"max-jobs\": \"7\"  \nexclude-namespace: '0123, 1e5'",
                "MAX_JOBS: 7\nExclude-Namespace: 0123,1e5",
                "max-jobs:\u00a07\nexclude-namespace: 0123,1e5\u00a0",
                "{\"max-jobs\": 7, \"exclude-namespace\": [\"0123\", \"1e5\"]}"
            })
    void aFileReadsTheSameHoweverItWasSavedOrTyped(String yaml) throws IOException {
        Settings utf16 =
                new Settings(Map.of(), Map.of(), file(yaml.replace("\uFEFF", "").getBytes(UTF_16)));

        for (Settings settings : List.of(read(yaml), utf16)) {
            assertThat(settings.get(Setting.MAX_JOBS)).isEqualTo(7);
            assertThat(settings.get(Setting.EXCLUDE_NAMESPACE)).containsExactly("0123", "1e5");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"# nothing\n", "---\n", "\uFEFF# nothing"})
    void aFileThatSetsNothingGivesTheDefaults(String yaml) throws IOException {
        assertThat(read(yaml).runSettings(Settings.Use.PREVIEW))
                .isEqualTo(new Settings(Map.of(), Map.of(), null).runSettings(Settings.Use.PREVIEW));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            grace: 1h;Grace: 2h | duplicate key grace (%s, line 2)
            max-job: 5 | unknown setting max-job (%s, line 1); did you mean max-jobs?
            grace: 24 | bad grace "24" (%s, line 1): expected a duration
            grace: | bad grace (%s, line 1): the value is empty
            namespace: [] | bad namespace (%s, line 1): the value is empty
            exclude-namespace: [a, ~] | the list has an empty item
            max-jobs: [1, 2] | bad max-jobs (%s, line 1): expected a single value
            - grace | expected lines of the form
            grace: 1h;---;grace: 2h | not valid YAML (%s, line 2)
            database-url: postgresql://u:hunter2@h/d | set the variable DATABASE_URL instead
            grace: "hunter2 | not valid YAML
            pushgateway: user:hunter2@gateway | bad pushgateway (%s, line 1): expected an http or https URL
            """)
    void aBadFileIsRefusedByLineAndName(String yaml, String message) {
        assertThatThrownBy(() -> read(yaml.replace(';', '\n')))
                .isInstanceOf(UsageException.class)
                .hasMessageContaining(message.formatted(folder.resolve("gc.yaml")))
                .hasMessageNotContaining("hunter2");
    }

    @Test
    void theSampleNamesEverySettingAndChangesNoDefault() throws IOException {
        Path sample = Path.of("config/ingest-gc.yaml");
        Settings settings = new Settings(Map.of(), Map.of(), sample);
        Settings uncommented = read(Files.readString(sample).replaceAll("(?m)^#(?=[a-z])", ""));

        assertThat(Setting.ALL).allSatisfy(setting -> {
            assertThat(settings.find(setting)).isEqualTo(new Settings(Map.of(), Map.of(), null).find(setting));
            assertThat(sample).content().containsPattern("(?m)^#?" + setting.name() + ":");
            assertThat(uncommented.find(setting)).isPresent();
        });
    }

    @Test
    void theManualListsExactlyTheSettingsWithTheirDefaults() throws IOException {
        List<String> rows = Files.readAllLines(Path.of("docs/settings.md")).stream()
                .filter(line -> line.startsWith("| `") && !line.startsWith("| `ingest-gc "))
                .map(line -> line.replaceFirst("^\\| `(.*?)` \\| `?(.*?)`? \\|.*", "$1=$2"))
                .toList();

        assertThat(rows)
                .containsExactlyInAnyOrderElementsOf(Setting.ALL.stream()
                        .map(setting -> setting.name() + "="
                                + (setting.defaultValue().isEmpty() ? "none" : setting.defaultValue()))
                        .toList());
        assertThat(Files.readAllLines(Path.of("docs/settings.md")).stream().filter(line -> line.contains("| † ")))
                .map(line -> line.split("`", -1)[1])
                .containsExactlyElementsOf(
                        Setting.STORED.stream().map(Setting::name).toList());
    }

    /** Reminds whoever adds a stored setting to pass it to the run, and to the key of the scan's cursor. */
    @Test
    void everyStoredSettingReachesTheRunAndEachThatSelectsJobsHasItsOwnCursor() {
        Map<String, String> examples = Map.of(
                "DURATION",
                "11d",
                "N",
                "11",
                "PERCENT",
                "11%",
                "ID,...",
                "x",
                "CIDR,...",
                "::1",
                "on|off|agentset",
                "off");
        RunSettings defaults = Settings.of(StoredSettings.NONE).runSettings(Settings.Use.PREVIEW);

        assertThat(Setting.STORED).allSatisfy(setting -> {
            Map<String, String> stored =
                    Map.of(setting.name(), examples.get(setting.syntax().label()));
            RunSettings run =
                    Settings.of(new StoredSettings(stored, Set.of(), "")).runSettings(Settings.Use.PREVIEW);

            assertThat(List.of(run.sweep(), run.history(), run.webhooks()))
                    .isNotEqualTo(List.of(defaults.sweep(), defaults.history(), defaults.webhooks()));
            assertThat(run.sweep()
                            .selection()
                            .key()
                            .equals(defaults.sweep().selection().key()))
                    .as("whether Selection.key() ignores %s", setting.name())
                    .isEqualTo(run.sweep().selection().equals(defaults.sweep().selection()));
        });
    }
}
