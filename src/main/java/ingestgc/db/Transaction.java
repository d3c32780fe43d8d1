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

/**
 * An open database transaction. To save round trips, BEGIN and the settings of the {@link TransactionProfile} are sent
 * together with the first statement.
 */
public final class Transaction implements SqlExecutor {
    private static final Configuration JOOQ = new DefaultConfiguration()
            .set(SQLDialect.POSTGRES)
            .set(new org.jooq.conf.Settings().withExecuteLogging(false).withMapRecordComponentParameterNames(true))
            .set(new Conversions());

    static {
        // Initialise jOOQ inside this static initialiser, so that other threads wait until it is done. jOOQ's own
        // static initialisers have circular dependencies, and two threads running them at once could deadlock.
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

    /**
     * Initialises jOOQ by triggering the static initialiser of this class. Call this method before any other use of
     * jOOQ, because initialising jOOQ from two threads at once can deadlock.
     */
    public static void load() {}

    @Override
    public Response execute(Sql sql) {
        return send(binding, sql, caller(), 1);
    }

    /**
     * Returns an executor for the last statement of this transaction. The executor sends COMMIT together with the
     * statement, which saves a round trip.
     */
    public SqlExecutor andCommit() {
        return sql -> send(binding, sql.then(Sql.of("commit")), caller(), 2);
    }

    /**
     * Commits this transaction, unless a statement has already committed it.
     *
     * @throws SQLException if the commit fails, or if the wait for a synchronous standby was cancelled, in which case
     *     the standby may not have the transaction
     */
    void commit() throws SQLException {
        connection.commit();
        note(connection.getWarnings());
        if (unconfirmed) {
            throw new SQLException(
                    "the wait for the synchronous standby was cancelled, so the standby may not have this"
                            + " transaction");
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
     * Returns an executor that sends its statements to the server in a single Query message of the PostgreSQL protocol,
     * with their values inlined. The last statement must be COMMIT or ROLLBACK, and the executor returns the result of
     * the statement before it.
     *
     * <p>This prevents a network stall from leaving rows locked. With bind parameters, each statement would be a
     * separate message, and no timeout runs while the server waits for the next one. With a single message, the server
     * executes nothing until it has received all the statements.
     *
     * @param purpose a description of the statements, sent as a SQL comment so that an administrator can identify them
     *     on the server
     */
    public SqlExecutor asOneMessage(String purpose) {
        Configuration inlining =
                binding.deriveSettings(settings -> settings.withStatementType(StatementType.STATIC_STATEMENT)
                        .withBackslashEscaping(hasStandardStrings() ? BackslashEscaping.OFF : BackslashEscaping.ON));
        return sql -> send(inlining, sql, purpose, 2);
    }

    /**
     * Returns the name of the class and method that issued the current statement, such as
     * {@code Lease.renewUntilReleased}.
     */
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

    /**
     * Provides jOOQ with two additional conversions for query results: from a label to its {@link Labelled} enum
     * constant, and from the bytes of {@link Sql#customerText} to a string.
     */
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
