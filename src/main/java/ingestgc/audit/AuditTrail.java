package ingestgc.audit;

import static ingestgc.db.Tables.ACTION;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.update;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.Operator;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** What operators did, who they were and how it ended. Its rows are never pruned. */
public final class AuditTrail {
    /** The result is null while the command runs, and stays so if it crashed. */
    public record Action(
            String command,
            String arguments,
            String who,
            Instant at,
            @Nullable String result) {}

    /** One command's row. It is written before the command changes anything, so that a crash leaves a trace too. */
    public static final class Entry {
        private final UUID id = UUID.randomUUID();
        private final String command;
        private final Optional<String> arguments;
        private boolean begun;

        /** Without arguments, the command is one that is not recorded. */
        public Entry(String command, Optional<String> arguments) {
            this.command = command;
            this.arguments = arguments;
        }

        public void begin(Database db) {
            arguments.ifPresent(text -> Sql.of(insertInto(ACTION)
                            .set(ACTION.ID, id)
                            .set(ACTION.COMMAND, command)
                            .set(ACTION.ARGUMENTS, text)
                            .set(ACTION.WHO, Operator.NAME)
                            .onConflictDoNothing())
                    .run(db));
            begun = arguments.isPresent();
        }

        /** The command's work is done by now, so a failure here is only logged. */
        public void finish(Database db, String result) {
            try {
                if (begun) {
                    Sql.of(update(ACTION).set(ACTION.RESULT, result).where(ACTION.ID.eq(id)))
                            .run(db);
                }
            } catch (DatabaseException | GaveUpException e) {
                LoggerFactory.getLogger(AuditTrail.class)
                        .warn("the audit trail lacks this command's result: {}", e.getMessage());
            }
        }
    }

    private AuditTrail() {}

    /** The latest first, and those that a wrong clock dated in the future last. A long list of ids is cut short. */
    public static List<Action> latest(Session db, int count) {
        return Sql.of("""
                select command, {arguments} as arguments, who, at, {result} as result from ingest_gc.action
                order by at > clock_timestamp(), at desc limit {count}""")
                .with("arguments", Sql.customerText("left(arguments, 1000)"))
                .with("result", Sql.customerText("left(result, 1000)"))
                .with("count", count)
                .list(db, Action.class);
    }
}
