package ingestgc.cli;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Receiver;
import ingestgc.output.Terminal;
import java.util.Optional;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** With ids of real length, a narrow screen drops what matters least. */
@Tag("slow")
class NarrowScreensTest extends Scenario {
    private static final String ORGANIZATION = "cm4x7k2p90001abcd8efgh3ij";
    private static final String NAMESPACE = "cm4x7k2p90002abcd8efgh3ij";
    private static final String ENDPOINT = "cm4x7k2p90003abcd8efgh3ij";

    @BeforeEach
    void fortyParkedWebhooks() {
        db.namespace(NAMESPACE, ORGANIZATION).jobs("cm4x7k2p90004abcd8ef", 40, NAMESPACE);
        db.sql("update ingest_job set \"externalId\" = 'invoice-' || right(id, 5)");
        db.endpoint(ENDPOINT, ORGANIZATION, receiver.on("/", Receiver.status(410)));
        sweep().ok();
    }

    private String screen(int width, String command) {
        terminal = Optional.of(new Terminal(width));
        String text = cli(command).ok().out();
        assertThat(text.lines()).allMatch(line -> line.length() <= width);
        return text;
    }

    @ParameterizedTest
    @ValueSource(ints = {80, 120})
    void statusHasOneLineForEachEndpointWithItsCustomer(int width) {
        assertThat(screen(width, "status"))
                .containsOnlyOnce("HTTP 410")
                .containsPattern(
                        ENDPOINT + " +" + (width == 80 ? "An organization" : ORGANIZATION + " \\(An organization\\)")
                                + " +0 +40 +HTTP 410")
                .contains("--endpoint ID");
        assertThat(screen(width, "status --endpoint " + ENDPOINT))
                .containsPattern("cm4x7k2p90004abcd8ef\\d{5} +(1 +)?HTTP 410");
    }

    @ParameterizedTest
    @ValueSource(ints = {80, 120})
    void aFailedEraseAndAnExternalIdStayInSight(int width) {
        cli("hold " + ORGANIZATION).ok();
        assertThat(cli("erase " + ORGANIZATION).exit()).isOne();

        assertThat(screen(width, "status")).contains("Failed:");
        assertThat(screen(width, "history")).contains("invoice-00040", "COLLECTED", "TOLD");
    }

    @ParameterizedTest
    @ValueSource(ints = {80, 100, 120})
    void aLongNameOrReasonIsShortenedAndNotDropped(int width) {
        db.jobs("cm4x7k2p90005abcd8ef", 3, NAMESPACE);
        db.sql("update organization set name = 'Acme Rockets ' || repeat('and Anvils ', 30)");
        db.sql("update ingest_gc.delivery set reason = 'cannot resolve '"
                + " || repeat('hooks.', 30) || repeat(' again', 50)");

        assertThat(screen(width, "sweep --dry-run")).containsPattern(NAMESPACE + " .*Acme Rockets.* 3\n");
        assertThat(screen(width, "history --summary"))
                .containsPattern(ORGANIZATION + " \\(Acme Rockets.*" + (width == 80 ? "\\.\\.\\." : "\\)") + " +40");
        assertThat(screen(width, "status --endpoint " + ENDPOINT))
                .containsPattern(ENDPOINT + " .*Acme Rockets.* 40 +cannot resolve.*\n +hooks\\.hooks")
                .containsPattern("cm4x7k2p90004abcd8ef\\d{5} .*cannot resolve");
    }

    @Test
    void anOrganizationThatARowIsAboutKeepsItsId() {
        cli("hold " + ORGANIZATION + " --min-age 1d --reason", "a contract that says so")
                .ok();

        assertThat(screen(80, "status")).containsPattern("organization +" + ORGANIZATION + " .*a contract");
    }
}
