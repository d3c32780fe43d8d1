package ingestgc.db;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.jooq.impl.DSL.select;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.jooq.Configuration;
import org.jooq.Converter;
import org.jooq.ConverterProvider;
import org.jooq.DSLContext;
import org.jooq.ResultOrRows;
import org.jooq.SQLDialect;
import org.jooq.exception.DataAccessException;
import org.jooq.impl.DefaultConfiguration;
import org.jooq.impl.DefaultConverterProvider;
import org.jspecify.annotations.Nullable;

/** An open transaction. BEGIN and the {@link TransactionProfile} are sent together with the first statement. */
public final class Transaction implements Session {
    private static final Configuration JOOQ = new DefaultConfiguration()
            .set(SQLDialect.POSTGRES)
            .set(new org.jooq.conf.Settings()
                    .withExecuteLogging(false)
                    .withFetchWarnings(false)
                    .withMapRecordComponentParameterNames(true))
            .set(new Labels());

    static {
        // Inside the initialiser, so that other threads wait: jOOQ's own initialisers depend on each other in circles,
        // and two threads that entered them at once could deadlock.
        JOOQ.dsl().render(select(Tables.LEASE.HOLDER).from(Tables.LEASE).where(Tables.LEASE.HOLDER.eq(new UUID(0, 0))));
    }

    private final DSLContext jooq;
    private Sql prologue;

    Transaction(Connection connection, Sql prologue) {
        this.jooq = JOOQ.derive(connection).dsl();
        this.prologue = prologue;
    }

    /** Initialises jOOQ. Call it before anything else uses that. */
    public static void load() {}

    @Override
    public ResultOrRows execute(Sql sql) {
        List<ResultOrRows> results = send(sql);
        return results.get(results.size() - 1);
    }

    /** For a message that ends in COMMIT: a session that answers with the result of the statement before that. */
    public Session endingInCommit() {
        return sql -> {
            List<ResultOrRows> results = send(sql);
            return results.get(results.size() - 2);
        };
    }

    private List<ResultOrRows> send(Sql sql) {
        Sql all = prologue == Sql.NOTHING ? sql : prologue.then(sql);
        prologue = Sql.NOTHING;
        try {
            return jooq.fetchMany(all.render()).resultsOrRows();
        } catch (DataAccessException e) {
            SQLException cause = e.getCause(SQLException.class);
            throw cause == null ? e : new DatabaseException(cause);
        }
    }

    /** Reads a {@link Labelled} enum from its label, and {@link Sql#customerText} from its bytes. */
    private static final class Labels implements ConverterProvider {
        private final ConverterProvider usual = new DefaultConverterProvider();

        @Override
        public <T, U> @Nullable Converter<T, U> provide(Class<T> from, Class<U> to) {
            if (from == byte[].class && to == String.class) {
                return Converter.fromNullable(from, to, bytes -> to.cast(new String((byte[]) bytes, UTF_8)));
            } else if (!Labelled.class.isAssignableFrom(to)) {
                return usual.provide(from, to);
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
