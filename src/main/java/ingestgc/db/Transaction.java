package ingestgc.db;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.jooq.impl.DSL.select;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.jooq.Configuration;
import org.jooq.Converter;
import org.jooq.ConverterProvider;
import org.jooq.ExecuteListener;
import org.jooq.ResultOrRows;
import org.jooq.SQLDialect;
import org.jooq.conf.BackslashEscaping;
import org.jooq.conf.StatementType;
import org.jooq.exception.DataAccessException;
import org.jooq.impl.DefaultConfiguration;
import org.jooq.impl.DefaultConverterProvider;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.util.PSQLWarning;

/** An open transaction. BEGIN and the {@link TransactionProfile} are sent together with the first statement. */
public final class Transaction implements SqlExecutor {
    private static final Configuration JOOQ = new DefaultConfiguration()
            .set(SQLDialect.POSTGRES)
            .set(new org.jooq.conf.Settings().withExecuteLogging(false).withMapRecordComponentParameterNames(true))
            .set(new Conversions());

    static {
        // Inside the initialiser, so that other threads wait: jOOQ's own initialisers depend on each other in circles,
        // and two threads that entered them at once could deadlock.
        JOOQ.dsl().render(select(Tables.LEASE.HOLDER).from(Tables.LEASE).where(Tables.LEASE.HOLDER.eq(new UUID(0, 0))));
    }

    private final Connection connection;
    private final Configuration binding;
    private Sql prologue;
    private boolean unconfirmed;

    Transaction(Connection connection, Sql prologue) {
        this.connection = connection;
        this.binding = JOOQ.derive(connection)
                .set(PlainColumns.LISTENER, ExecuteListener.onWarning(context -> note(context.sqlWarning())));
        this.prologue = prologue;
    }

    /** Initialises jOOQ. Call it before anything else uses that. */
    public static void load() {}

    @Override
    public Response execute(Sql sql) {
        return send(binding, sql, caller(), 1);
    }

    /** For the transaction's last statement. The COMMIT is sent with it, which saves a round trip. */
    public SqlExecutor andCommit() {
        return sql -> send(binding, sql.then(Sql.of("commit")), caller(), 2);
    }

    /**
     * Commits, unless a statement has done so. A commit whose wait for a synchronous standby was cancelled counts as
     * lost.
     */
    void commit() throws SQLException {
        connection.commit();
        note(connection.getWarnings());
        if (unconfirmed) {
            throw new SQLException(
                    "the wait for the synchronous standby was cancelled, so it may lack this transaction");
        }
    }

    private void note(@Nullable SQLWarning warnings) {
        for (SQLWarning next = warnings; next != null; next = next.getNextWarning()) {
            unconfirmed |= next instanceof PSQLWarning warning
                    && warning.getServerErrorMessage() != null
                    && "SyncRepWaitForLSN"
                            .equals(warning.getServerErrorMessage().getRoutine());
        }
    }

    /**
     * For statements that end the transaction. They are sent as one Query message, with their values written out, and
     * the server starts on that only when all of it has arrived. With bound values each statement would be a message of
     * its own, and a network that stalled between two of them would leave locks held with no timeout running.
     *
     * <p>It returns the answer to the statement before the COMMIT or ROLLBACK.
     *
     * @param purpose says what they do, to whoever finds them in the server
     */
    public SqlExecutor asOneMessage(String purpose) {
        Configuration inlining =
                binding.deriveSettings(settings -> settings.withStatementType(StatementType.STATIC_STATEMENT)
                        .withBackslashEscaping(hasStandardStrings() ? BackslashEscaping.OFF : BackslashEscaping.ON));
        return sql -> send(inlining, sql, purpose, 2);
    }

    /** The class and method that a statement comes from, such as {@code Lease.renewUntilReleased}. */
    private static String caller() {
        return StackWalker.getInstance()
                .walk(frames -> frames.filter(frame -> frame.getClassName().startsWith("ingestgc.")
                                && !frame.getClassName().startsWith("ingestgc.db."))
                        .filter(frame -> !frame.getMethodName().matches("lambda\\$.*|transaction"))
                        .findFirst()
                        .map(frame -> frame.getClassName()
                                        .substring(frame.getClassName().lastIndexOf('.') + 1) + "."
                                + frame.getMethodName())
                        .orElse("a query"));
    }

    private boolean hasStandardStrings() {
        try {
            return connection.unwrap(BaseConnection.class).getStandardConformingStrings();
        } catch (SQLException e) {
            throw new DatabaseException(e);
        }
    }

    static Response noRows(int changed) {
        return new Response(JOOQ.dsl().newResult(List.of()), changed);
    }

    private Response send(Configuration jooq, Sql sql, String purpose, int responseFromEnd) {
        Sql all = prologue == Sql.NOTHING ? sql : prologue.then(sql);
        prologue = Sql.NOTHING;
        try {
            List<ResultOrRows> responses = jooq.dsl()
                    .fetchMany(all.render("/* ingest-gc: " + purpose + " */ "))
                    .resultsOrRows();
            ResultOrRows response = responses.get(responses.size() - responseFromEnd);
            return response.result() == null
                    ? noRows(response.rows())
                    : new Response(response.result(), response.result().size());
        } catch (DataAccessException e) {
            SQLException cause = e.getCause(SQLException.class);
            throw cause == null ? e : new DatabaseException(cause);
        }
    }

    /** Reads a {@link Labelled} enum from its label, and {@link Sql#customerText} from its bytes. */
    private static final class Conversions implements ConverterProvider {
        private final ConverterProvider standard = new DefaultConverterProvider();

        @Override
        public <T, U> @Nullable Converter<T, U> provide(Class<T> from, Class<U> to) {
            if (from == byte[].class && to == String.class) {
                return Converter.fromNullable(from, to, bytes -> to.cast(new String((byte[]) bytes, UTF_8)));
            } else if (!Labelled.class.isAssignableFrom(to)) {
                return standard.provide(from, to);
            }
            return Converter.fromNullable(
                    from,
                    to,
                    label -> Stream.of(to.getEnumConstants())
                            .filter(constant -> ((Labelled) constant).label().equals(label))
                            .findFirst()
                            .orElseThrow());
        }
    }
}
