package ingestgc.cli;

import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.audit.AuditTrail;
import ingestgc.db.Database;
import ingestgc.dispatch.Dispatcher;
import ingestgc.hold.Pause;
import ingestgc.metrics.Metrics;
import ingestgc.metrics.MetricsPublisher;
import ingestgc.output.ResultWriter;
import ingestgc.rule.ListedIds;
import ingestgc.rule.Scope;
import ingestgc.run.Preflight;
import ingestgc.run.RunSettings;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.Migrations;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.util.Map;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;

/** What a command is given, all of it checked already. */
record Invocation(
        Settings settings,
        RunSettings runSettings,
        Database db,
        Deadline deadline,
        Cancellation cancellation,
        ResultWriter out,
        AuditTrail.Entry audit,
        boolean writes) {
    Invocation with(Settings other, RunSettings otherRun) {
        return new Invocation(other, otherRun, db, deadline, cancellation, out, audit, writes);
    }

    /** Resolves the lists that limit the command. Its result will say that they did. */
    Scope resolveScope(Scope typed) {
        if (!typed.equals(Scope.ALL)) {
            SafetyChecks.requireVisible(db, ORGANIZATION, NAMESPACE);
        }
        out.limitedTo(typed.describe());
        return new ListedIds(db).resolve(typed);
    }

    /** The same for the lists that most commands obey. */
    Scope resolveScope() {
        return resolveScope(settings.scopeWithoutConfiguredExclusions());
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
     * Refuses a database that is not Agentset's or that a subscription writes to, upgrades our schema, logs which database
     * this is, and starts the command's entry in the audit trail.
     *
     * @param create whether to create our schema. If not, the answer is false before the first run.
     */
    boolean prepareToWrite(boolean create) {
        SafetyChecks.requireAgentset(db);
        Preflight.requireMayWrite(db, runSettings);
        boolean present = Migrations.upgrade(db, create);
        DatabaseIdentity.announce(db, present);
        if (present) {
            audit.begin(db);
        }
        return present;
    }

    /**
     * Our own tables. A command that writes gets them after {@link #prepareToWrite}. Before the first run there are none,
     * and they read as empty.
     */
    Database ourTables() {
        if (writes) {
            return prepareToWrite(false) ? db : db.withoutOurTables();
        }
        return SchemaState.read(db).tablesOrEmpty(db);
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
    void publish(Dispatcher dispatcher, boolean reachable, Consumer<Metrics> own) {
        out.end();
        MetricsPublisher publisher = settings.publisher(db.pool()::settings);
        if (publisher.isWanted()) {
            Metrics metrics = new Metrics();
            own.accept(metrics);
            metrics.handover(dispatcher.handoverFailure().isPresent());
            if (reachable) {
                metrics.read(db.pool());
            }
            publisher.publish(metrics, dispatcher.counts());
        }
    }
}
