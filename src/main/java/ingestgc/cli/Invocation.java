package ingestgc.cli;

import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static java.util.stream.Collectors.toMap;

import ingestgc.db.ConnectionSettings;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUp;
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
import ingestgc.webhook.Sent;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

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

    /** The lists of the flags, with their ids as stored. */
    Scope narrowing(Database db) {
        if (!settings.flaggedScope().equals(Scope.ALL)) {
            Safety.requireVisible(db, ORGANIZATION, NAMESPACE);
        }
        return settings.flaggedScope().resolve(db);
    }

    Database database() {
        return run().database(pool, deadline());
    }

    /** Prints the result as JSON, or else has it shown to a person. */
    void show(Object result, Consumer<Output> forPeople) {
        if (json) {
            Json.print(out.writer, result);
        } else {
            forPeople.accept(out.naming(this::names));
        }
    }

    /** A role that may not read organizations' names gets tables without them. */
    private Map<String, String> names(Set<String> organizations) {
        record Named(String id, String name) {}
        try {
            return Sql.of("select id, left(name, 40) as name from public.organization where id = any({ids})")
                    .with("ids", organizations)
                    .list(database(), Named.class)
                    .stream()
                    .collect(toMap(Named::id, Named::name));
        } catch (DatabaseException | GaveUp e) {
            return Map.of();
        }
    }

    /** Publishes a one-shot command's metrics, after its result is out. If that fails, it is only logged. */
    void publish(Sent sent, boolean reachable, Consumer<Metrics> own) {
        out.writer.flush();
        Publisher publisher = settings.publisher(connection);
        if (publisher.isWanted()) {
            Metrics metrics = new Metrics();
            own.accept(metrics);
            if (reachable) {
                metrics.read(pool);
            }
            publisher.publish(metrics, sent);
        }
    }
}
