package ingestgc.cli;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.output.Terminal;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What each answer says first, and that it says what the operator needs next. */
@Tag("slow")
class ScreensTest extends Scenario {
    @ParameterizedTest
    @ValueSource(ints = {80, 120})
    void aDryRunShowsTheLargestNamespacesAndATotalInATerminalAndEveryRowInAPipe(int width) {
        for (int i = 1; i <= 30; i++) {
            db.namespace("cm4x7k2p90001abcd8efgh3" + (i + 10), "cm4x7k2p90001abcd8efgh3ij")
                    .jobs("j" + i + "x", i, "cm4x7k2p90001abcd8efgh3" + (i + 10));
        }
        assertThat(cli("sweep --dry-run").out().lines())
                .filteredOn(line -> line.startsWith("cm4"))
                .hasSize(30);
        terminal = Optional.of(new Terminal(width));

        List<String> screen = cli("sweep --dry-run").ok().out().lines().toList();

        assertThat(screen).hasSizeLessThan(30).allMatch(line -> line.length() <= width);
        assertThat(screen.get(1)).startsWith("cm4x7k2p90001abcd8efgh340").endsWith(" 30");
        assertThat(screen.get(20)).startsWith("cm4x7k2p90001abcd8efgh321").endsWith(" 11");
        assertThat(screen.get(21)).startsWith("all 30 namespaces").endsWith(" 465");
        assertThat(cli("sweep --dry-run --all").out().lines())
                .filteredOn(line -> line.startsWith("cm4"))
                .hasSize(30);
    }

    @Test
    void statusOpensWithWhatNeedsAPerson() {
        assertThat(cli("status").out()).startsWith("Needs attention: no run has succeeded yet.\n");
        sweep().ok();
        assertThat(cli("status").out()).startsWith("All is well.\n");

        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410)));
        sweep().ok();
        cli("pause").ok();
        moveClock("4 hours");

        assertThat(cli("status").out())
                .startsWith(
                        "Needs attention: ingest-gc is paused; no run has succeeded for 4h; 1 webhook is parked.\n");
        assertThat(cli("status --json").json().get("needsAttention")).hasSize(3);
    }

    @Test
    void atEightyColumnsStatusAndDoctorAreStillTables() {
        sweep().ok();
        terminal = Optional.of(new Terminal(80));

        assertThat(cli("status").out())
                .containsPattern("(?m)^RUN +STARTED +STOP")
                .doesNotContain("run: ");
        assertThat(cli("doctor").out())
                .containsPattern("(?m)^CHECK +RESULT +DETAIL")
                .satisfies(text -> assertThat(text.lines()).allMatch(line -> line.length() <= 80));
    }

    @Test
    void explainNamesEachHoldOnAJobAndItsOwners() {
        db.jobs("j", 2, "n1");
        cli("hold o1 --reason contract --min-age 3650d").ok();
        cli("hold j00001 --reason lawsuit --for 2d").ok();
        cli("hold j00002 --reason other").ok();

        Result json = cli("explain j00001 --json");

        assertThat(json.json().get("holds").findValuesAsString("reason"))
                .containsExactlyInAnyOrder("contract", "lawsuit");
        assertThat(cli("explain j00001").out())
                .containsPattern(
                        "Hold on organization o1 by \\S+@.* until it is lifted, for jobs younger than 3650d: contract")
                .containsPattern("Hold on job j00001 by .* until \\d{4}-.*: lawsuit");
    }

    @ParameterizedTest
    @ValueSource(strings = {"org_o1", "ns_n1", "--organization o1"})
    void explainCountsOneCustomersJobsAndShowsItsHolds(String customer) {
        db.jobs("j", 3, "n1");
        db.namespace("n2", "o2").jobs("k", 5, "n2");
        cli("hold j00001 k00001 o2 --reason lawsuit").ok();

        Result result = cli("explain --json " + customer).ok();

        assertThat(result.at("empty", "collectable", "kept/hold")).isEqualTo("3 2 1");
        assertThat(result.json().get("holds").findValuesAsString("id")).containsExactly("j00001");
        assertThat(cli("explain org_nobody").ok().out()).startsWith("Organization org_nobody is unknown");
    }

    @Test
    void oneReleaseLiftsARestoresHoldsOnOneCustomersJobsSoThatTheyCanBeErased() {
        db.jobs("j", 3, "n1");
        db.namespace("n2", "o2").job("k", "n2");
        sweep().ok();
        cli("restore j00001 j00002 k --hold").ok();
        cli("hold j00003 --reason restored").ok();
        cli("hold j00002 --reason lawsuit").ok();
        assertThat(cli("release --organization o1").exit()).isEqualTo(2);
        assertThat(cli("release --reason restored").exit()).isEqualTo(2);

        assertThat(cli("release --json --organization org_o1 --reason restored")
                        .ok()
                        .at("released"))
                .isEqualTo("3");

        assertThat(db.sql("select id, reason from ingest_gc.hold order by 1"))
                .containsExactly("j00002 lawsuit", "k restored");
        cli("release --namespace n1 --reason lawsuit").ok();
        cli("erase o1").ok();
    }

    @ParameterizedTest
    @ValueSource(strings = {"retry --all", "replay --endpoint w1 --since 1h"})
    void makingWebhooksDueDuringAPauseSaysThatTheyWait(String command) {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        sweep().ok();
        assertThat(cli(command).ok().out()).doesNotContain("paused");

        cli("pause").ok();

        assertThat(cli(command).ok().out()).containsOnlyOnce("Sending is paused");
    }

    @Test
    void helpListsATimeLimitOnlyWhereThereIsOne() {
        assertThat(cli("sweep --help").out()).contains("--max-duration");
        for (String command : List.of("pause", "resume", "hold", "release", "status", "migrate")) {
            assertThat(cli(command + " --help").out()).as(command).doesNotContain("--max-duration", "--grace");
        }
    }

    @Test
    void historySaysWhoWasToldOrMayHaveBeen() {
        Map<String, String> urls = Map.of(
                "delivered",
                receiver.url("/"),
                "dropped",
                receiver.on("/drop", Receiver.DROP),
                "broke",
                receiver.on("/500", Receiver.status(500)),
                "refused",
                receiver.on("/410", Receiver.status(410)),
                "invalid",
                "gopher://example",
                "unreachable",
                "http://127.0.0.1:" + Programs.freePort());
        urls.forEach((id, url) -> {
            db.namespace(id, id).job(id, id);
            db.endpoint(id, id, url);
        });
        db.job("unheard", "n1");
        sweep().ok();
        cli("restore --since 1h").ok();

        assertThat(cli("history --json")
                        .json()
                        .get("jobs")
                        .valueStream()
                        .filter(job -> job.get("told").asBoolean())
                        .map(job -> job.get("id").asString()))
                .containsExactlyInAnyOrder("delivered", "dropped", "broke");
        assertThat(cli("history --summary --json --organization dropped").at("organizations/0/told"))
                .isEqualTo("1");
        assertThat(cli("history --summary --organization refused").out()).containsPattern("TOLD\nrefused.* 1 +1 +0\n");
        assertThat(cli("history --csv --organization delivered").out())
                .contains(",\"told\"\r\n")
                .endsWith(",true\r\n");
    }

    @Test
    void explainSaysWhyAJobWentAndWhoseItWas() {
        db.job("j1", "n1", "FAILED", "73 hours");
        sweep().ok();

        assertThat(cli("explain j1").out())
                .contains(
                        "It was FAILED, had no documents, and had not been updated for 3d1h.",
                        "organization o1 (An organization)",
                        "`ingest-gc restore j1 --hold`");
    }

    @Test
    void tookIsTheWholeRun() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.on("/", (request, exchange) -> {
            db.sql("update ingest_gc.run set started_at = started_at - interval '47 minutes'");
            exchange.sendResponseHeaders(200, -1);
        }));
        sweep().ok();

        assertThat(cli("status").out()).containsPattern("Z +47m\\w* +complete");
    }

    @Test
    void retryCountsAllThatAreNowDue() {
        db.jobs("j", 50, "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(500)));
        sweep().ok();

        assertThat(cli("retry --all --json").at("retried")).isEqualTo("50");
    }

    @Test
    void aDryRunThatNeverConnectedKnowsNoCount() {
        environment.put("DATABASE_URL", db.url(Programs.freePort()));

        assertThat(sweep("--dry-run --recovery-budget 1ms").at("eligible", "webhooks/queued", "recoveries/exhausted"))
                .isEqualTo("null null 1");
    }

    @ParameterizedTest
    @CsvSource({
        "status, '', 24", "settings set grace-failed=3d --yes, '', 72", "hold o1 --min-age 90d, '', 2160",
                "hold j1 --min-age 90d --for 5d, --dry-run, 120",
        "hold n1 --for 10d, '', 240", "hold o1, '', ", "settings set exclude-organization=org_o1 --yes, '', ",
                "status, --set status=QUEUED, "
    })
    void restoreSaysWhenTheJobsReallyGoAgain(String before, String flags, Long hours) {
        db.job("j1", "n1", "FAILED", "30 days");
        sweep().ok();
        cli(before).ok();

        String at = cli(("restore j1 --json " + flags).strip()).ok().at("collectableAt");

        Long actual = at.equals("null")
                ? null
                : Duration.between(Instant.now(), Instant.parse(at))
                        .plusMinutes(30)
                        .toHours();
        assertThat(actual).isEqualTo(hours);
    }
}
