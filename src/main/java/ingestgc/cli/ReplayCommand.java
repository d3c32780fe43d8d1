package ingestgc.cli;

import static ingestgc.db.Tables.EVENT;
import static ingestgc.host.HostTables.WEBHOOK;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.Safety;
import ingestgc.rule.UnknownId;
import ingestgc.settings.Setting.Topic;
import ingestgc.time.Moment;
import ingestgc.webhook.Outbox;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "replay", description = "Send an endpoint's delivered webhooks again, with the same ids and bytes.")
final class ReplayCommand extends DatabaseCommand {
    @Option(names = "--endpoint", paramLabel = "ID", required = true, description = "The endpoint.")
    private String endpoint = "";

    @Option(
            names = "--since",
            paramLabel = "TIME",
            required = true,
            description = "Those delivered since then: 3d, a date or a time.")
    private Moment since = new Moment(now -> now);

    ReplayCommand() {
        super(Topic.LISTS);
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        boolean present = call.prepareToWrite(db, false);
        Safety.requireVisible(db, WEBHOOK);
        if (Sql.of(selectOne().from(WEBHOOK).where(WEBHOOK.id.eq(endpoint))).run(db) == 0) {
            throw new UnknownId("no endpoint has the id " + endpoint);
        }
        int replayed = present
                ? Outbox.replay(
                        db, endpoint, since.at(db.now()), call.narrowing(db).rowsOf(EVENT))
                : 0;
        call.show(
                Map.of("replayed", replayed),
                out -> out.line(
                        "Deliveries due again: " + replayed + ". `deliver`, `serve` or the next `sweep` sends them."));
        return 0;
    }
}
