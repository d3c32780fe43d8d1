package ingestgc.cli;

import ingestgc.db.ConnectionSettings;
import ingestgc.db.Database;
import ingestgc.db.Pool;
import ingestgc.run.Metrics;
import ingestgc.run.Publisher;
import ingestgc.run.RunSettings;
import ingestgc.settings.Settings;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import ingestgc.webhook.Sent;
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

    Database database() {
        return run().database(pool, deadline());
    }

    /** Prints the result as JSON, or else has it shown to a person. */
    void show(Object result, Consumer<Output> forPeople) {
        if (json) {
            Json.print(out.writer, result);
        } else {
            forPeople.accept(out);
        }
    }

    /** Publishes a one-shot command's metrics, after its result is out. If that fails, it is only logged. */
    void publish(Sent sent, boolean reachable, Consumer<Metrics> own) {
        out.writer.flush();
        Publisher publisher = settings.publisher();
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
