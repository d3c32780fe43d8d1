package ingestgc.cli;

import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.audit.AuditTrail;
import ingestgc.db.Database;
import ingestgc.dispatch.DeliveryLog;
import ingestgc.hold.Pause;
import ingestgc.metrics.Metrics;
import ingestgc.metrics.MetricsPublisher;
import ingestgc.output.ResultWriter;
import ingestgc.rule.ListedIds;
import ingestgc.rule.Scope;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.Migrations;
import ingestgc.schema.Replication;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.slf4j.LoggerFactory;

/** What a command is given, all of it checked already. */
record Invocation(
        Settings settings,
        Database db,
        Deadline deadline,
        Cancellation cancellation,
        ResultWriter out,
        AuditTrail.Entry audit,
        boolean writes) {
    /** Gives the command's settings under the stored ones. Its result will say which lists those limit it to. */
    Function<StoredSettings, RunSettings> runSettings(Settings.Use use) {
        return stored -> {
            RunSettings run = settings.with(stored).runSettings(use);
            out.limitedTo(run.scope().describe());
            return run;
        };
    }

    /**
     * For a command that says what a sweep would do: names the stored settings, in text only those that select jobs.
     */
    void mention(StoredSettings stored) {
        if (!stored.values().isEmpty()) {
            out.fields(Map.of("scheduleSettings", stored.values()));
        }
        Map<String, String> selecting = new TreeMap<>();
        Setting.STORED.stream()
                .filter(setting -> setting.topic() == Topic.SELECTION || setting.topic() == Topic.LISTS)
                .forEach(setting -> Optional.ofNullable(stored.values().get(setting.name()))
                        .ifPresent(value -> selecting.put(setting.name(), value)));
        if (!selecting.isEmpty()) {
            out.line("Stored settings: " + StoredSettings.describe(selecting) + ".");
        }
    }

    /** The same, and it says so if a sweep would not start with its settings. */
    void mention(StoredSettings stored, RunSettings used) {
        mention(stored);
        used.refusal().ifPresent(why -> {
            out.fields(Map.of("realRunRefusal", why));
            out.line("A real run would refuse these settings: " + why + ".");
        });
    }

    /** A stored {@code off} is right only for a clone, and on the real database would lose every event. */
    void mentionIfWebhooksAreOff(StoredSettings stored) {
        boolean off = Settings.of(stored).webhooksAreOff();
        out.fields(Map.of("webhooksOff", off));
        if (off) {
            out.line("WEBHOOKS ARE OFF, so no customer is told of a deletion, now or later."
                    + " If this is the real database, run `ingest-gc settings unset webhooks`.");
        }
    }

    /**
     * Resolves the lists that narrow a command other than a sweep, and has the command's result name them. The stored
     * lists do not apply, because they decide only which jobs are collected.
     */
    Scope resolveScope() {
        Scope typed = settings.scopeWithoutConfiguredExclusions();
        if (!typed.equals(Scope.ALL)) {
            SafetyChecks.requireVisible(db, ORGANIZATION, NAMESPACE);
        }
        out.limitedTo(typed.describe());
        return new ListedIds(db).resolve(typed);
    }

    /** For a command that nothing can narrow: says so if the variables or the file have a list. */
    void warnIfNarrowed() {
        String lists = settings.scope().withoutExclusions().describe();
        if (!lists.isEmpty()) {
            LoggerFactory.getLogger(Invocation.class)
                    .warn("this command applies to the whole database, and not only to {}", lists);
        }
    }

    /**
     * Refuses a database that is not Agentset's or that a subscription writes to, upgrades our schema, logs which
     * database this is, and starts the command's entry in the audit trail.
     *
     * @param create whether to create our schema. If not, the answer is false before the first run.
     */
    boolean prepareToWrite(boolean create) {
        SafetyChecks.requireAgentset(db);
        Replication.refuseOnSubscriber(db);
        boolean present = Migrations.upgrade(db, create);
        DatabaseIdentity.announce(db, present);
        if (present) {
            audit.begin(db);
        }
        return present;
    }

    /**
     * Our own tables. A command that writes gets them after {@link #prepareToWrite}. Before the first run there are
     * none, and they read as empty.
     */
    Database ourTables() {
        if (writes) {
            return prepareToWrite(false) ? db : db.withoutOurTables();
        }
        return SchemaState.of(db).tablesOrEmpty(db);
    }

    /** For a command that makes webhooks due. */
    void mentionPause(Database ourTables) {
        boolean paused = Pause.isOn(ourTables);
        out.fields(Map.of("paused", paused));
        if (paused) {
            out.line("Sending is paused, so they wait until `ingest-gc resume`.");
        }
    }

    /** Publishes a one-shot command's metrics, after its result is out. If that fails, it is only logged. */
    void publish(DeliveryLog deliveries, boolean reachable, Consumer<Metrics> own) {
        out.end();
        MetricsPublisher publisher = settings.publisher(db.pool()::settings);
        if (publisher.isWanted()) {
            Metrics metrics = new Metrics();
            own.accept(metrics);
            metrics.handover(deliveries.handoverFailure().isPresent());
            if (reachable) {
                metrics.read(db.pool());
            }
            publisher.publish(metrics, deliveries.counts());
        }
    }
}
