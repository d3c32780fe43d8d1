package ingestgc.cli;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Receiver;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Organizations o1, with namespaces n1 and n2, and o2 have each had a job collected, whose webhook is parked. */
@Tag("slow")
class NarrowingTest extends Scenario {
    @BeforeEach
    void threeParkedDeliveries() {
        db.namespace("n2", "o1").namespace("n3", "o2");
        List.of("1", "2", "3").forEach(n -> db.job("j" + n, "n" + n));
        List.of("o1", "o2").forEach(id -> db.endpoint("w-" + id, id, receiver.on("/", Receiver.status(410))));
        sweep().ok();
        receiver.on("/", Receiver.status(200));
    }

    private List<String> jobs(String state) {
        return db.sql(
                "select job_id from ingest_gc.delivery join ingest_gc.event e on e.id = event_id"
                        + " where state = ? order by 1",
                state);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aVariableOrTheFileNarrowsEveryCommandAndItsOutputSaysSo(boolean file, @TempDir Path folder)
            throws IOException {
        environment.putAll(
                file
                        ? Map.of(
                                "INGEST_GC_CONFIG",
                                Files.writeString(folder.resolve("gc.yaml"), "organization: o2")
                                        .toString())
                        : Map.of("INGEST_GC_ORGANIZATION", "o2"));

        cli("settings apply --yes --webhook-allow 127.0.0.1/32").ok();
        for (String command : List.of(
                "status",
                "history",
                "explain",
                "reconcile",
                "doctor",
                "sweep --dry-run",
                "sweep --dry-run --list",
                "sweep",
                "forget --all",
                "retry --all",
                "deliver",
                "replay --endpoint w-o1 --since 1d",
                "restore --since 1d",
                "hold n3",
                "release n3")) {
            assertThat(cli(command).ok().out()).as(command).endsWith("Limited to organization o2.\n");
            assertThat(cli(command + " --json").ok().at("limitedTo"))
                    .as(command)
                    .isEqualTo("organization o2");
        }

        assertThat(jobs("parked")).containsExactly("j1", "j2");
        assertSurvivors("j3");
        assertThat(cli("history --csv").out()).contains("j3").doesNotContain("j1", "Limited");
        assertThat(cli("hold n1").exit()).isEqualTo(2);
        assertThat(cli("pause").ok().err()).contains("applies to the whole database");
    }

    @Test
    void forgetObeysOnlyTheExclusionsOfAFlagAndItsDryRunChangesNothing() {
        environment.put("INGEST_GC_EXCLUDE_NAMESPACE", "n2");

        assertThat(cli("forget --all --json --dry-run --exclude-namespace n1")
                        .ok()
                        .at("forgotten", "dryRun"))
                .isEqualTo("2 true");
        assertThat(jobs("parked")).hasSize(3);
        cli("forget --all --exclude-namespace n1").ok();

        assertThat(jobs("parked")).containsExactly("j1");
        assertThat(cli("status --json").at("parked/0/job")).isEqualTo("j1");
    }

    @Test
    void aNarrowedDeliverSendsOnlyItsOwnEventsEvenToASharedEndpoint() {
        cli("retry --all").ok();

        assertThat(cli("deliver --json --namespace n2").ok().at("webhooks/delivered"))
                .isEqualTo("1");

        assertThat(jobs("pending")).containsExactly("j1", "j3");
    }

    @Test
    void forgettingKeepsABodyThatIsOnHold() {
        cli("hold n1").ok();

        cli("forget --all").ok();

        assertThat(db.sql("select job_id from ingest_gc.event where body is not null"))
                .containsExactly("j1");
    }
}
