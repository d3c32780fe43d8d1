package ingestgc.audit;

import static ingestgc.db.Tables.ACTION;
import static org.jooq.impl.DSL.insertInto;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.update;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.Operator;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.jooq.Field;
import org.jooq.Query;
import org.jooq.impl.DSL;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** What operators did, who they were and how it ended. Its rows are never pruned. */
public final class AuditTrail {
    /** Longer arguments and results are cut here, and end in dots. */
    private static final int MAX_TEXT_LENGTH = 1_000;

    /** The result is null while the command runs, and stays so if it crashed. */
    public record Action(
            @JsonIgnore UUID id,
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
        private boolean open;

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
                            // A repeat must write too, or it would not wait for a synchronous standby.
                            .onConflict(ACTION.ID)
                            .doUpdate()
                            .set(ACTION.COMMAND, command))
                    .run(db));
            open = arguments.isPresent();
        }

        /** Stores the result in the transaction that makes the change, so that there is never one without the other. */
        public void finishIn(SqlExecutor tx, String result) {
            Sql.of(update(ACTION).set(ACTION.RESULT, result).where(ACTION.ID.eq(id)))
                    .run(tx);
        }

        /** Only the first call counts. The command's work is done by now, so a failure here is only logged. */
        public void finish(Database db, String result) {
            try {
                if (open) {
                    open = false;
                    finishIn(db, result);
                }
            } catch (DatabaseException | GaveUpException e) {
                LoggerFactory.getLogger(AuditTrail.class)
                        .warn("the audit trail lacks this command's result: {}", e.getMessage());
            }
        }
    }

    private AuditTrail() {}

    /** The latest first, and those that a wrong clock dated in the future last. */
    public static List<Action> latest(SqlExecutor db, int count) {
        Query latest = select(
                        ACTION.ID,
                        ACTION.COMMAND,
                        shortened(ACTION.ARGUMENTS),
                        ACTION.WHO,
                        ACTION.AT,
                        shortened(ACTION.RESULT))
                .from(ACTION)
                .orderBy(ACTION.AT.gt(ServerTime.CLOCK), ACTION.AT.desc())
                .limit(count);
        return Sql.of(latest).list(db, Action.class);
    }

    /** The same action with all of its arguments, so that it can be repeated. */
    public static Action withWholeArguments(SqlExecutor db, Action action) {
        if (action.arguments().length() <= MAX_TEXT_LENGTH) {
            return action;
        }
        String arguments = Sql.of(
                        select(Sql.customerText(ACTION.ARGUMENTS)).from(ACTION).where(ACTION.ID.eq(action.id())))
                .one(db, String.class);
        return new Action(action.id(), action.command(), arguments, action.who(), action.at(), action.result());
    }

    private static Field<byte[]> shortened(Field<String> text) {
        Field<String> cut = DSL.when(
                        DSL.length(text).gt(MAX_TEXT_LENGTH),
                        DSL.left(text, MAX_TEXT_LENGTH).concat("..."))
                .otherwise(text);
        return Sql.customerText(cut).as(text.getName());
    }
}
