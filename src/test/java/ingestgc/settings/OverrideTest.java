package ingestgc.settings;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Result;
import ingestgc.run.StoredSettings;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A flag cannot weaken a stored value without {@code --override}. */
class OverrideTest extends Scenario {
    private static Map<String, String> values(String assignments) {
        Map<String, String> values = new HashMap<>();
        for (String assignment : assignments == null ? new String[0] : assignments.split(" ", -1)) {
            values.put(assignment.split("=", -1)[0], assignment.split("=", -1)[1]);
        }
        return values;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            grace=90d                      | grace=2d                          | sweep
            grace=90d                      | grace=2160h                       |
            grace=90d                      | grace=91d grace-failed=90d        |
            grace=90d                      | grace-failed=2d                   | sweep
            grace=90d                      | grace-cancelled=2d                | sweep
            grace=90d grace-failed=1d      | grace-failed=2d                   |
            grace=1d grace-failed=90d      | grace-failed=2d                   | sweep
            grace-failed=90d               | grace=1h grace-cancelled=1h       |
            grace-empty=3d                 | grace-empty=2d                    | sweep
            grace=90d                      | grace-empty=1h                    |
            history=365d                   | history=30d                       | sweep
            history=365d                   | history=366d                      |
            undo-window=1d                 | undo-window=0                     | sweep
            undo-window=0                  | undo-window=1d                    |
            max-missing-documents=5%       | max-missing-documents=6%          | sweep
            max-missing-documents=5%       | max-missing-documents=4%          |
            namespace=n1,ns_n2             | namespace=n2,ns_n1                |
            namespace=n1,n2                | namespace=n2,n3                   | sweep
            organization=o1                | organization=o2                   | sweep
            organization=o1                | namespace=n2                      |
            webhooks=off                   | webhooks=on                       | both
            webhooks=off                   | webhooks=agentset                 | both
            webhooks=off                   | webhooks=false                    |
            webhooks=agentset              | webhooks=off                      |
            webhook-allow=10.1.0.0/16,::1  | webhook-allow=::1/128             |
            webhook-allow=10.1.0.0/16      | webhook-allow=10.0.0.0/8          | both
            exclude-namespace=n1           | exclude-namespace=n2              |
            max-rate=1 max-replica-lag=1s  | max-rate=1000 max-replica-lag=1h  |
                                           | grace=1h history=1h undo-window=0 |
                                           | webhook-allow=10.0.0.0/8          |
            """)
    void exactlyTheseFlagsWeakenAStoredOrUnconfirmedValue(String stored, String flags, String refusedCommands) {
        Map<String, String> key = Map.of("TRIGGER_SECRET_KEY", "tr_prod_x", "TRIGGER_API_URL", receiver.url(""));
        Set<String> unconfirmed = new HashSet<>(values(stored).keySet());
        unconfirmed.retainAll(values(flags).keySet());
        unconfirmed.remove("exclude-namespace");
        Settings settings =
                new Settings(values(flags), key, null).with(new StoredSettings(values(stored), unconfirmed, ""));

        assertThat(settings.runSettings(Settings.Use.SWEEP).refusal().isPresent())
                .isEqualTo(refusedCommands != null);
        assertThat(settings.runSettings(Settings.Use.DELIVER).refusal().isPresent())
                .isEqualTo("both".equals(refusedCommands));
        assertThat(settings.withOverride().runSettings(Settings.Use.SWEEP).refusal())
                .isEmpty();
    }

    @Test
    void aRefusedRunDeletesErasesAndSendsNothingAndAnOverrideIsForOneAuditedRun() {
        db.job("expired", "n1");
        sweep().ok();
        moveClock("8 days");
        db.job("young", "n1", "COMPLETED", "10 days");
        db.job("old", "n1", "COMPLETED", "100 days");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.pendingDeliveries("w1", 1);
        store("grace=90d");

        for (String command : List.of("sweep", "doctor")) {
            Result refused = cli(command + " --grace 2d");
            assertThat(refused.exit()).isEqualTo(2);
            assertThat(refused.out() + refused.err()).contains("90d", "--grace 2d", "--override");
        }
        assertThat(cli("deliver --webhook-allow 127.0.0.0/8").exit()).isEqualTo(2);
        assertSurvivors("young", "old");
        assertThat(db.count(HostDb.COPIES)).isOne();
        assertThat(receiver.requests()).isEmpty();

        assertThat(sweep("--dry-run --grace 2d").ok().at("eligible", "realRunRefusal"))
                .startsWith("2 ")
                .contains("--override");
        assertThat(cli("explain young --grace 2d").ok().out()).contains("is collectable", "--override");
        assertThat(sweep("--dry-run --grace 2d --override").ok().json().has("realRunRefusal"))
                .isFalse();
        cli("doctor --grace 2d --override").ok();
        cli("deliver --webhook-allow 127.0.0.0/8 --override").ok();
        sweep("--grace 2d --override").ok();

        assertSurvivors();
        assertThat(cli("status --json").at("actions/0/arguments", "actions/1/command", "scheduleSettings/grace"))
                .isEqualTo("--json --grace 2d --override deliver 90d");
    }

    @Test
    void overrideIsOnlyAFlagAndDoesNotExcuseAVariable() {
        db.job("j1", "n1", "COMPLETED", "10 days");
        store("grace=90d");

        assertThat(cli("serve --listen 127.0.0.1:0 --override").err()).contains("unknown option --override");
        environment.put("INGEST_GC_GRACE", "2d");
        assertThat(sweep("--override").exit()).isEqualTo(2);
        environment.remove("INGEST_GC_GRACE");
        environment.put("INGEST_GC_OVERRIDE", "true");
        assertThat(sweep("--grace 2d").exit()).isEqualTo(2);

        assertSurvivors("j1");
    }
}
