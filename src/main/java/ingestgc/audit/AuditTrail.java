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

/**
 * The audit trail, which records the commands that operators ran, who ran them, and their results. Its rows are never
 * deleted.
 */
public final class AuditTrail {
    /**
     * The maximum number of characters that {@link #latest} returns of a recorded command's arguments or result. Longer
     * text is truncated with an ellipsis.
     */
    private static final int MAX_TEXT_LENGTH = 1_000;

    /**
     * A command that is recorded in the audit trail. The result is null while the command is running, and remains null
     * if the process crashed.
     */
    public record Action(
            @JsonIgnore UUID id,
            String command,
            String arguments,
            String who,
            Instant at,
            @Nullable String result) {}

    /**
     * Writes the audit trail's row for one command. The row is inserted before the command changes anything, so that
     * the command is recorded even if the process crashes.
     */
    public static final class Entry {
        private final UUID id = UUID.randomUUID();
        private final String command;
        private final Optional<String> arguments;
        private boolean open;

        /**
         * Prepares to record one command in the audit trail.
         *
         * @param arguments the command's arguments, as the text to record. Pass {@code Optional.empty()} for a command
         *     that is not audited, and nothing will be written.
         */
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
                            // If a retry finds the row already there, update it instead of doing nothing. PostgreSQL
                            // waits for a synchronous standby only when it commits a transaction that has written
                            // something.
                            .onConflict(ACTION.ID)
                            .doUpdate()
                            .set(ACTION.COMMAND, command))
                    .run(db));
            open = arguments.isPresent();
        }

        /**
         * Writes the command's result to the audit trail as part of the transaction {@code tx}. The caller passes the
         * transaction in which the command modifies the database, so that the modification and its record commit
         * together.
         */
        public void finishIn(SqlExecutor tx, String result) {
            Sql.of(update(ACTION).set(ACTION.RESULT, result).where(ACTION.ID.eq(id)))
                    .run(tx);
        }

        /**
         * Writes the command's result to its row in the audit trail, if {@link #begin} inserted one. Only the first
         * call has any effect. A database error is logged instead of thrown, because the command has already done its
         * work.
         */
        public void finish(Database db, String result) {
            try {
                if (open) {
                    open = false;
                    finishIn(db, result);
                }
            } catch (DatabaseException | GaveUpException e) {
                LoggerFactory.getLogger(AuditTrail.class)
                        .warn("could not store this command's result in the audit trail: {}", e.getMessage());
            }
        }
    }

    private AuditTrail() {}

    /**
     * Returns up to {@code count} recorded commands, newest first. Rows that are dated in the future because of a wrong
     * clock are sorted last.
     */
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

    /**
     * Returns the recorded command {@code action} with its arguments in full, so that an operator can repeat the
     * command. {@link #latest} truncates long arguments, and in that case this method reads them from the database
     * again.
     */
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
