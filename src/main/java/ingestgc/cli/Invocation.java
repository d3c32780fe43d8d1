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

/**
 * The context of one execution of a command: its validated settings, database access, deadline, output and audit trail
 * entry.
 *
 * @param writes whether the command may write to the database
 */
record Invocation(
        Settings settings,
        Database db,
        Deadline deadline,
        Cancellation cancellation,
        ResultWriter out,
        AuditTrail.Entry audit,
        boolean writes) {
    /**
     * Returns a function that combines this command's flags, environment variables and configuration file with the
     * settings stored in the database. The function also notes in the command's output which namespaces and
     * organizations the combined settings include or exclude.
     */
    Function<StoredSettings, RunSettings> runSettings(Settings.Use use) {
        return stored -> {
            RunSettings run = settings.with(stored).runSettings(use);
            out.limitedTo(run.scope().describe());
            return run;
        };
    }

    /**
     * Adds the stored settings to the output of a command that predicts what a sweep would do. JSON output includes all
     * stored settings. Text output includes only the settings that determine which jobs are deleted.
     */
    void reportStoredSettings(StoredSettings stored) {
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

    /**
     * Prints the settings that are stored in the database, and warns if a real sweep would refuse to run. The warning
     * is for previews such as a dry run, which continue even when the settings conflict.
     *
     * @param used the settings that this command runs with, including its flags and environment variables
     */
    void reportStoredSettings(StoredSettings stored, RunSettings used) {
        reportStoredSettings(stored);
        used.refusal().ifPresent(why -> {
            out.fields(Map.of("realRunRefusal", why));
            out.line("A real run would refuse these settings: " + why + ".");
        });
    }

    /**
     * Adds a warning to the output if the stored {@code webhooks} setting is {@code off}. That value is appropriate
     * only for a copy of the production database, such as a staging database. In production, no customer would ever be
     * notified of the jobs deleted while it is in effect.
     */
    void mentionIfWebhooksAreOff(StoredSettings stored) {
        boolean off = Settings.of(stored).webhooksAreOff();
        out.fields(Map.of("webhooksOff", off));
        if (off) {
            out.line("WEBHOOKS ARE OFF, so customers are not notified of deletions, now or later. If this"
                    + " is the real database and not a clone, run `ingest-gc settings unset webhooks`.");
        }
    }

    /**
     * Returns the namespaces and organizations to which the operator has restricted this command, and notes the
     * restriction in the command's output. This method is for commands other than a sweep. It ignores the namespace and
     * organization lists stored in the database, because those lists determine only which jobs a sweep deletes.
     */
    Scope resolveScope() {
        Scope typed = settings.scopeWithoutConfiguredExclusions();
        if (!typed.equals(Scope.ALL)) {
            SafetyChecks.requireVisible(db, ORGANIZATION, NAMESPACE);
        }
        out.limitedTo(typed.describe());
        return new ListedIds(db).resolve(typed);
    }

    /**
     * Logs a warning if an environment variable or the configuration file lists namespaces or organizations to include.
     * This method is for commands that always apply to the whole database, and therefore ignore such lists.
     */
    void warnIfNarrowed() {
        String lists = settings.scope().withoutExclusions().describe();
        if (!lists.isEmpty()) {
            LoggerFactory.getLogger(Invocation.class)
                    .warn("this command applies to the whole database, and not only to {}", lists);
        }
    }

    /**
     * Prepares the database for a command that writes to it. This method rejects a database that is not Agentset's or
     * that is a logical replication subscriber, upgrades the {@code ingest_gc} schema, logs the database's identity,
     * and starts the command's audit trail entry.
     *
     * @param create whether to create the {@code ingest_gc} schema if it does not exist
     * @return whether the {@code ingest_gc} schema now exists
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
     * Returns a {@link Database} for accessing the tables in the {@code ingest_gc} schema. If the schema does not exist
     * yet, as before the first run, the tables appear empty. For a command that writes, this method first calls
     * {@link #prepareToWrite}.
     */
    Database ingestGcTables() {
        if (writes) {
            return prepareToWrite(false) ? db : db.withoutIngestGcTables();
        }
        return SchemaState.of(db).tablesOrEmpty(db);
    }

    /**
     * Reports in the output whether an operator has paused ingest-gc. The {@code retry} and {@code replay} commands use
     * this method to warn that the webhooks they have queued will not be sent until the pause ends.
     */
    void mentionPause(Database ingestGcTables) {
        boolean paused = Pause.isOn(ingestGcTables);
        out.fields(Map.of("paused", paused));
        if (paused) {
            out.line("Sending is paused, so these webhooks wait until `ingest-gc resume`.");
        }
    }

    /**
     * Publishes the Prometheus metrics of a {@code sweep} or {@code deliver} command. The command's printed result is
     * completed and flushed first. The metrics are published only if a metrics file or a Pushgateway is configured. A
     * failure to publish is logged and does not fail the command.
     *
     * @param reachable whether the database is reachable, so that further metrics can be read from it
     * @param own adds the metrics that are specific to the command
     */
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
