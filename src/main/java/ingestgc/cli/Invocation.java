package ingestgc.cli;

import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static java.util.stream.Collectors.toMap;

import ingestgc.db.ConnectionSettings;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUp;
import ingestgc.db.Migrations;
import ingestgc.db.Pool;
import ingestgc.db.Sql;
import ingestgc.host.Safety;
import ingestgc.rule.Scope;
import ingestgc.run.Metrics;
import ingestgc.run.Publisher;
import ingestgc.run.RunSettings;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.webhook.Dispatcher;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;

/** What a command is given, all of it checked already. */
record Invocation(
        Settings settings,
        RunSettings run,
        ConnectionSettings connection,
        Pool pool,
        Cancellation cancellation,
        Output out,
        boolean json) {

    Deadline deadline() {
        return new Deadline(run().maxDuration(), cancellation);
    }

    /** Resolves the lists that limit the command. Its result will say that they did. */
    Scope narrow(Database db, Scope typed) {
        if (!typed.equals(Scope.ALL)) {
            Safety.requireVisible(db, ORGANIZATION, NAMESPACE);
        }
        out.limitedTo(typed.describe());
        return typed.resolve(db);
    }

    /** The same for the lists that most commands obey. */
    Scope narrowing(Database db) {
        return narrow(db, settings.scopeWithFlaggedExclusions());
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
     * Refuses a database that is not Agentset's, upgrades our schema, and logs which database this is.
     *
     * @param create whether to create our schema. If not, the answer is false before the first run.
     */
    boolean prepareToWrite(Database db, boolean create) {
        Safety.requireAgentset(db);
        if (create) {
            Migrations.ensure(db);
        }
        boolean present = create || Migrations.upgradeIfPresent(db);
        db.identity().announce(db);
        return present;
    }

    Database database() {
        return run().database(pool, deadline());
    }

    /** Prints the result as JSON, or else has it shown to a person. */
    void show(Object result, Consumer<Output> forPeople) {
        if (json) {
            Json.print(out.writer, result, out.limit());
        } else {
            forPeople.accept(out.naming(this::names));
            out.sayLimit();
        }
    }

    /** A role that may not read organizations' names gets tables without them. */
    private Map<String, String> names(Set<String> organizations) {
        record Named(String id, String name) {}
        try {
            return Sql.of("select id, {name} as name from public.organization where id = any({ids})")
                    .with("name", Sql.customerText("left(name, 40)"))
                    .with("ids", organizations)
                    .list(database(), Named.class)
                    .stream()
                    .collect(toMap(Named::id, Named::name));
        } catch (DatabaseException | GaveUp e) {
            return Map.of();
        }
    }

    /** Publishes a one-shot command's metrics, after its result is out. If that fails, it is only logged. */
    void publish(Dispatcher dispatcher, boolean reachable, Consumer<Metrics> own) {
        out.writer.flush();
        Publisher publisher = settings.publisher(connection);
        if (publisher.isWanted()) {
            Metrics metrics = new Metrics();
            own.accept(metrics);
            if (reachable) {
                metrics.read(pool);
            }
            metrics.handover(dispatcher.failure().isPresent());
            publisher.publish(metrics, dispatcher.sent());
        }
    }
}
