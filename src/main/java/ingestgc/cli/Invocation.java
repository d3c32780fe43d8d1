package ingestgc.cli;

import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.audit.AuditTrail;
import ingestgc.db.Database;
import ingestgc.metrics.Metrics;
import ingestgc.metrics.MetricsPublisher;
import ingestgc.output.ResultWriter;
import ingestgc.output.SafeText;
import ingestgc.rule.Scope;
import ingestgc.run.Failure;
import ingestgc.run.RunSettings;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.Migrations;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.webhook.Dispatcher;
import java.util.Map;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;

/** What a command is given, all of it checked already. */
record Invocation(
        Settings settings,
        RunSettings run,
        Database db,
        Deadline deadline,
        Cancellation cancellation,
        ResultWriter out,
        AuditTrail.Entry audit) {
    /** Resolves the lists that limit the command. Its result will say that they did. */
    Scope narrow(Scope typed) {
        if (!typed.equals(Scope.ALL)) {
            SafetyChecks.requireVisible(db, ORGANIZATION, NAMESPACE);
        }
        out.limitedTo(typed.describe());
        return typed.resolve(db);
    }

    /** The same for the lists that most commands obey. */
    Scope narrow() {
        return narrow(settings.scopeWithFlaggedExclusions());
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
     * Refuses a database that is not Agentset's, upgrades our schema, logs which database this is, and starts the
     * command's entry in the audit trail.
     *
     * @param create whether to create our schema. If not, the answer is false before the first run.
     */
    private boolean prepareToWrite(boolean create) {
        SafetyChecks.requireAgentset(db);
        boolean present = Migrations.upgrade(db, create);
        DatabaseIdentity.of(db).announce(db);
        if (present) {
            audit.begin(db);
        }
        return present;
    }

    void createSchemaAndPrepare() {
        prepareToWrite(true);
    }

    /** For a command that has nothing to do before the first run: false then. */
    boolean prepare(boolean writing) {
        return writing ? prepareToWrite(false) : SchemaState.read(db).requireReadableIfPresent();
    }

    /** Ends the result with this error, logs it, and returns its exit code. */
    int fail(Failure failure) {
        out.fields(Map.of("error", failure));
        out.audited((out.sentence() + " Failed: " + SafeText.message(failure.message())).strip());
        return Cli.fail(failure);
    }

    /** Publishes a one-shot command's metrics, after its result is out. If that fails, it is only logged. */
    void publish(Dispatcher dispatcher, boolean reachable, Consumer<Metrics> own) {
        out.end();
        MetricsPublisher publisher = settings.publisher(db.pool().settings());
        if (publisher.isWanted()) {
            Metrics metrics = new Metrics();
            own.accept(metrics);
            metrics.handover(dispatcher.failure().isPresent());
            if (reachable) {
                metrics.read(db.pool());
            }
            publisher.publish(metrics, dispatcher.sent());
        }
    }
}
