package ingestgc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.fixture.Programs;
import ingestgc.fixture.TaskApiMock;
import ingestgc.settings.Setting;
import ingestgc.settings.Settings;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.batch.v1.CronJob;
import io.fabric8.kubernetes.api.model.batch.v1.JobSpec;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.json.JsonMapper;

@Tag("slow")
class OpsTest extends Scenario {
    private static final String SETTINGS = "/etc/ingest-gc.env";
    private static final String FOLDER = "/var/lib/ingest-gc";
    private static final String FILE = "ingest-gc.prom";
    private static final String SUCCESS = "ingest_gc_last_success_timestamp_seconds";

    private static String path(String file) {
        return Path.of(file).toAbsolutePath().toString();
    }

    private static List<String> all(String pattern, String file) throws IOException {
        return Pattern.compile(pattern)
                .matcher(Files.readString(Path.of(file)))
                .results()
                .map(MatchResult::group)
                .distinct()
                .toList();
    }

    /** The model keeps the fields that it does not know, at any depth, and its text shows them. */
    private static CronJob strictly(String yaml) {
        CronJob job = new KubernetesSerialization().unmarshal(yaml, CronJob.class);
        assertThat(job.toString()).doesNotContainPattern("additionalProperties=\\{[^}]");
        return job;
    }

    @Test
    void theCronJobIsValidAndAgreesWithOurOwnLimits() throws IOException {
        String yaml = Files.readString(Path.of("ops/kubernetes/cronjob.yaml"));
        CronJob cron = strictly(yaml);
        JobSpec job = cron.getSpec().getJobTemplate().getSpec();
        PodSpec pod = job.getTemplate().getSpec();
        Container container = pod.getContainers().get(0);
        long maxDuration =
                new Settings(Map.of(), Map.of(), null).get(Setting.MAX_DURATION).toSeconds();

        assertThat(List.of(
                        cron.getSpec().getSchedule(),
                        cron.getSpec().getTimeZone(),
                        cron.getSpec().getConcurrencyPolicy()))
                .containsExactly("0 * * * *", "Etc/UTC", "Forbid");
        assertThat(job.getActiveDeadlineSeconds())
                .isBetween(maxDuration + 60, 3_600 - cron.getSpec().getStartingDeadlineSeconds());
        assertThat(pod.getTerminationGracePeriodSeconds()).isGreaterThan(10);
        assertThat(pod.getSecurityContext().getRunAsNonRoot()).isTrue();
        assertThat(container.getSecurityContext().getReadOnlyRootFilesystem()).isTrue();
        assertThatThrownBy(() -> strictly(yaml.replace("readOnlyRootFilesystem", "readOnlyRootFS")))
                .isInstanceOf(AssertionError.class);
    }

    /** Gives later commands the variables of the CronJob's pod, with this Secret, and returns the pod's arguments. */
    private String enterPod(Map<String, String> secret) {
        Container container = strictly(read("ops/kubernetes/cronjob.yaml"))
                .getSpec()
                .getJobTemplate()
                .getSpec()
                .getTemplate()
                .getSpec()
                .getContainers()
                .get(0);
        assertThat(container.getEnvFrom()).singleElement().satisfies(source -> {
            assertThat(source.getPrefix()).isNull();
            assertThat(read("docs/guide.md"))
                    .contains("create secret generic " + source.getSecretRef().getName() + " ");
        });
        environment.putAll(secret);
        container.getEnv().forEach(variable -> environment.put(variable.getName(), variable.getValue()));
        assertThat(environment.put("INGEST_GC_PUSHGATEWAY", receiver.url("/"))).matches("http://[\\w.]+:9091");
        return String.join(" ", container.getArgs());
    }

    @Test
    void theCronJobHandsWebhooksOverWithTheKeyInItsSecret() {
        TaskApiMock api = new TaskApiMock();
        receiver.on(TaskApiMock.PATH, api);
        store("webhooks=agentset");
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/customer"));

        cli(enterPod(Map.of("DATABASE_URL", db.url(), "TRIGGER_SECRET_KEY", TaskApiMock.KEY)))
                .ok();

        assertThat(api.runs()).isOne();
    }

    @Test
    void theCronJobPushesItsMetrics() {
        cli(enterPod(Map.of("DATABASE_URL", db.url()))).ok();

        assertThat(receiver.requests()).singleElement().satisfies(push -> {
            assertThat(push.path()).startsWith("/metrics/job/ingest-gc/instance/");
            assertThat(push.body()).contains(SUCCESS);
        });
    }

    @Test
    void theUnitWritesItsMetricsWhereItsSandboxAllows(@TempDir Path folder) throws IOException {
        String unit = "ops/systemd/ingest-gc.service";
        assertThat(read(unit).lines())
                .contains("User=ingest-gc", "ReadWritePaths=-" + FOLDER, "UMask=0022", "EnvironmentFile=" + SETTINGS);
        assertThat(read("docs/guide.md")).contains("-m 755 -o ingest-gc " + FOLDER, "ln -s " + FOLDER + "/" + FILE);
        all("(?m)(?<=^Environment=).*", unit).forEach(line -> export(line.replace(FOLDER, folder.toString())));

        // A flag would win over the operator's EnvironmentFile, which Environment does not.
        assertThat(all("(?<=bin/ingest-gc ).*", unit)).containsExactly("sweep");
        cli("sweep").ok();

        assertThat(folder.resolve(FILE)).content().contains(SUCCESS);
    }

    @ParameterizedTest
    @CsvSource({"'', " + FILE, "INGEST_GC_METRICS_FILE=$HOME/own.prom, own.prom"})
    void theCrontabLineWritesItsMetricsUnlessTheOperatorNamesAnotherFile(
            String setting, String file, @TempDir Path folder) throws IOException {
        Path settings = Files.writeString(folder.resolve("env"), setting);
        String line = all("(?m)(?<=^0 \\* \\* \\* \\* ).*", "ops/crontab")
                .get(0)
                .replace(SETTINGS, settings.toString())
                .replace("/opt/ingest-gc/bin/ingest-gc", "launcher")
                .replace(FOLDER, folder.toString());
        // In place of the launcher, a function logs the umask, the last argument and the variables that it would get.
        String launcher = "launcher() { umask; shift $(($# - 1)); echo $1; env | grep ^INGEST_GC_; }; ";
        Programs.run(List.of(
                "env", "-i", "PATH=/usr/bin:/bin", "HOME=" + folder, "sh", "-c", launcher + "umask 077; " + line));
        List<String> given = Files.readAllLines(folder.resolve("ingest-gc.log"));
        given.stream().skip(2).forEach(this::export);

        cli(given.get(1)).ok();

        assertThat(given.get(0)).isEqualTo("0022");
        assertThat(folder.resolve(file)).content().contains(SUCCESS);
    }

    private void export(String assignment) {
        String[] parts = assignment.split("=", 2);
        environment.put(parts[0], parts[1]);
    }

    @Test
    void theKustomizationRenders() {
        CronJob cron =
                strictly(Programs.run(List.of(installed("kubectl").toString(), "kustomize", path("ops/kubernetes"))));

        assertThat(cron.toString()).contains("image=registry.example/ingest-gc:");
    }

    @Test
    void theSystemdUnitsVerify() {
        assertThat(Programs.run(List.of(
                        installed("systemd-analyze").toString(),
                        "verify",
                        "--recursive-errors=no",
                        path("ops/systemd/ingest-gc.service"),
                        path("ops/systemd/ingest-gc.timer"))))
                .doesNotContain("ingest-gc");
    }

    @Test
    void eachAlertPassesItsUnitTestAndHasARunbookEntry() throws IOException {
        List<String> alerts = all("IngestGc\\w+", "ops/prometheus/alerts.yaml");

        assertThat(all("IngestGc\\w+", "ops/prometheus/alerts_test.yaml")).isEqualTo(alerts);

        assertThat(all("(?<=runbook_url: ).*", "ops/prometheus/alerts.yaml"))
                .isEqualTo(alerts.stream()
                        .map(alert -> "docs/runbook.md#" + alert.toLowerCase(Locale.ROOT))
                        .toList());
        for (String file : List.of(
                "alerts_test.yaml", "alerts_pause_test.yaml", "alerts_pod_test.yaml", "alerts_week_test.yaml")) {
            assertThat(Programs.run(
                            List.of(installed("promtool").toString(), "test", "rules", path("ops/prometheus/" + file))))
                    .contains("SUCCESS");
        }
        assertThat(all("(?<=## )IngestGc\\w+", "docs/runbook.md")).isEqualTo(alerts);
    }

    @Test
    void everyDashboardQueryJoinsTheSeriesOfSuccessivePods() throws IOException {
        assertThat(all("(?<=\"expr\": ).*", "ops/grafana/dashboard.json"))
                .isNotEmpty()
                .allMatch(query -> query.contains(" without (pod, node, pod_template_hash) ("));
    }

    @Test
    void everyMetricThatIsNamedExistsAndFollowsTheConventions(@TempDir Path folder) throws IOException {
        String file = folder.resolve("gc.prom").toString();
        sweep("--metrics-file " + file).ok();
        List<String> metrics = all("ingest_gc_\\w+", file);

        assertThat(all("ingest_gc_\\w+", "ops/prometheus/alerts.yaml")).isSubsetOf(metrics);
        assertThat(all("ingest_gc_\\w+", "docs/runbook.md")).hasSameElementsAs(metrics);
        assertThat(all("ingest_gc_\\w+", "ops/grafana/dashboard.json")).hasSameElementsAs(metrics);
        assertThat(JsonMapper.shared()
                        .readTree(Path.of("ops/grafana/dashboard.json"))
                        .get("panels"))
                .isNotEmpty();
        assertThat(Programs.run(List.of("sh", "-c", installed("promtool") + " check metrics < " + file)))
                .isEmpty();
    }

    @Test
    void everyLinkInTheManualLeadsToAFileAndAHeading() throws IOException {
        List<Path> pages;
        try (Stream<Path> docs = Files.list(Path.of("docs"))) {
            pages = Stream.concat(docs, Stream.of(Path.of("README.md"), Path.of("CHANGELOG.md")))
                    .toList();
        }
        for (Path page : pages) {
            for (String link : all("(?<=]\\()(?!https:)[^)]+", page.toString())) {
                String[] parts = link.split("#", 2);
                Path target = parts[0].isEmpty() ? page : page.resolveSibling(parts[0]);
                assertThat(target).as("%s in %s", link, page).exists();
                if (parts.length > 1) {
                    assertThat(all("(?m)(?<=# ).*", target.toString()))
                            .as("%s in %s", link, page)
                            .map(heading -> heading.toLowerCase(Locale.ROOT)
                                    .replaceAll("[^\\w -]", "")
                                    .replace(' ', '-'))
                            .contains(parts[1]);
                }
            }
        }
    }
}
