package ingestgc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.lab.Programs;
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
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.json.JsonMapper;

class OpsTest extends Scenario {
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
        assertThat(container.getEnv().get(0).getValueFrom().getSecretKeyRef().getKey())
                .isEqualTo("DATABASE_URL");
        container.getEnv().stream()
                .skip(1)
                .forEach(variable -> environment.put(variable.getName(), variable.getValue()));
        cli(String.join(" ", container.getArgs())).ok();
        assertThatThrownBy(() -> strictly(yaml.replace("readOnlyRootFilesystem", "readOnlyRootFS")))
                .isInstanceOf(AssertionError.class);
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
        assertThat(all("(?<=## )IngestGc\\w+", "docs/runbook.md")).isEqualTo(alerts);
        assertThat(Programs.run(List.of(
                        installed("promtool").toString(), "test", "rules", path("ops/prometheus/alerts_test.yaml"))))
                .contains("SUCCESS");
    }

    @Test
    void everyMetricThatIsNamedExistsAndFollowsTheConventions(@TempDir Path folder) throws IOException {
        String file = folder.resolve("gc.prom").toString();
        sweep("--metrics-file " + file).ok();
        List<String> metrics = all("ingest_gc_\\w+", file);

        assertThat(all("ingest_gc_\\w+", "ops/prometheus/alerts.yaml")).isSubsetOf(metrics);
        assertThat(all("ingest_gc_\\w+", "docs/monitoring.md")).hasSameElementsAs(metrics);
        assertThat(all("ingest_gc_\\w+", "ops/grafana/dashboard.json")).hasSameElementsAs(metrics);
        assertThat(JsonMapper.shared()
                        .readTree(Path.of("ops/grafana/dashboard.json"))
                        .get("panels"))
                .isNotEmpty();
        assertThat(Programs.run(List.of("sh", "-c", installed("promtool") + " check metrics < " + file)))
                .isEmpty();
    }
}
