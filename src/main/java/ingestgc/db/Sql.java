package ingestgc.db;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.val;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Name;
import org.jooq.Query;
import org.jooq.QueryPart;
import org.jooq.Record1;
import org.jooq.Result;
import org.jooq.SQL;
import org.jooq.SQLDialect;
import org.jooq.Select;
import org.jooq.impl.DSL;
import org.jooq.impl.SQLDataType;

/**
 * One or more statements, or a fragment of one: either a query in jOOQ's DSL, or text with named parts, such as
 * {@code where id = {job}}. jOOQ binds each value at the place where it is named.
 */
public final class Sql {
    public static final Sql NOTHING = of("");

    private static final Pattern PART = Pattern.compile("\\{([a-z][A-Za-z]*)}");

    /** The SQL types of arrays, by their elements' Java type. Any other is sent as text. */
    private static final Map<Class<?>, String> SQL_TYPES = Map.ofEntries(
            Map.entry(int.class, "int"),
            Map.entry(long.class, "bigint"),
            Map.entry(Long.class, "bigint"),
            Map.entry(boolean.class, "boolean"),
            Map.entry(double.class, "float8"),
            Map.entry(UUID.class, "uuid"),
            Map.entry(Instant.class, "timestamptz"),
            Map.entry(Duration.class, "interval"));

    /** The statements that come before this one. */
    private final List<Sql> earlier;

    private final String template;
    private final Map<String, QueryPart> parts;

    private Sql(List<Sql> earlier, String template, Map<String, QueryPart> parts) {
        this.earlier = earlier;
        this.template = template;
        this.parts = parts;
    }

    public static Sql of(String template) {
        return new Sql(List.of(), template, Map.of());
    }

    public static Sql of(QueryPart part) {
        return of("{part}").with("part", part);
    }

    /** The text of a file in {@code sql/}. */
    public static String textOf(String file) {
        try (InputStream in = Objects.requireNonNull(Sql.class.getResourceAsStream("/sql/" + file))) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** A subquery with one row for each record. The component {@code batchId} becomes the column {@code batch_id}. */
    public static <T extends Record> Sql table(Class<T> type, Collection<T> rows) {
        List<QueryPart> arrays = new ArrayList<>();
        List<Name> names = new ArrayList<>();
        for (RecordComponent component : type.getRecordComponents()) {
            Method accessor = component.getAccessor();
            accessor.setAccessible(true);
            arrays.add(array(rows.stream().map(row -> read(accessor, row)), component.getType()));
            names.add(DSL.name(component.getName().replaceAll("[A-Z]", "_$0").toLowerCase(Locale.ROOT)));
        }
        return of(DSL.sql("(select * from unnest({0}) given ({1}))", DSL.list(arrays), DSL.list(names)));
    }

    /**
     * Reads text that a customer wrote. A SQL_ASCII database can hold bytes that are not UTF-8, and the server fails a
     * whole statement rather than send one as text. So it travels as bytes, and such a byte is read as U+FFFD.
     */
    public static Field<byte[]> customerText(Field<String> text) {
        return field(
                "convert_to({0}, case getdatabaseencoding() when 'SQL_ASCII' then name 'SQL_ASCII' else 'UTF8' end)",
                byte[].class, text);
    }

    /** The column has one of these values, which are sent as one array. */
    public static <T> Condition among(Field<T> column, Collection<T> values) {
        return condition("{0} = any({1})", column, array(values.stream(), column.getType()));
    }

    /** The planner can neither choose an index for this condition, nor turn it into a join. Null counts as false. */
    public static Condition filterOnly(Condition condition) {
        return condition("({0}) is true", condition);
    }

    /** The column is among the query's rows. The query runs once, and the column's index then finds each value. */
    public static <T> Condition among(Field<T> column, Select<Record1<T>> query) {
        return condition("{0} = any(array({1}))", column, query);
    }

    /** The parts, with commas between them. */
    public static Sql list(List<Sql> parts) {
        return of(DSL.list(parts.stream().map(Sql::render).toList()));
    }

    /** PL/pgSQL as a DO statement. That takes no parameters, so its values are written out. */
    public static Sql block(Sql body) {
        String text = body.toString();
        String quote = Stream.iterate("$$", shorter -> "$_" + shorter.substring(1))
                .filter(candidate -> !text.contains(candidate))
                .findFirst()
                .orElseThrow();
        return of(DSL.raw("do " + quote + "\n" + text + "\n" + quote));
    }

    /** This statement and then another, in one round trip. */
    public Sql then(Sql next) {
        List<Sql> all = new ArrayList<>(earlier);
        all.add(new Sql(List.of(), template, parts));
        all.addAll(next.earlier);
        return new Sql(all, next.template, next.parts);
    }

    public Sql then(Query next) {
        return then(of(next));
    }

    /** Gives a part its value: a plain value, a jOOQ expression, or more SQL. A collection becomes an array of text. */
    public Sql with(String name, Object value) {
        Map<String, QueryPart> more = new HashMap<>(parts);
        more.put(name, part(value));
        return new Sql(earlier, template, more);
    }

    /** Gives a part an array of text, with one element for each item. */
    public <T> Sql with(String name, Collection<T> items, Function<T, String> text) {
        return with(name, items.stream().map(text).toList());
    }

    /** The rows as values, or as records whose components are named like the columns. */
    public <T> List<T> list(SqlExecutor db, Class<T> type) {
        Result<org.jooq.Record> rows = db.execute(this).rows();
        return rows.isEmpty() ? List.of() : rows.into(type);
    }

    /** For a query that always returns one row. */
    public <T> T one(SqlExecutor db, Class<T> type) {
        return list(db, type).get(0);
    }

    /** The first row, unless there is none or its only value is null. */
    public <T> Optional<T> first(SqlExecutor db, Class<T> type) {
        return list(db, type).stream().filter(Objects::nonNull).findFirst();
    }

    /** Returns the number of rows that the last statement returned or changed. */
    public int run(SqlExecutor db) {
        return db.execute(this).count();
    }

    /**
     * The same statements as plain text, which is much quicker to send again and again. It is only for values of our
     * own.
     */
    public Sql inlined() {
        return of(DSL.raw(toString()));
    }

    public Condition asCondition() {
        return condition(render());
    }

    /** The text with its values written out, for people to read. */
    @Override
    public String toString() {
        return DSL.using(SQLDialect.POSTGRES).renderInlined(render());
    }

    SQL render() {
        return render("");
    }

    /** Each statement starts with the comment. */
    SQL render(String comment) {
        List<QueryPart> used = new ArrayList<>();
        StringJoiner numbered = new StringJoiner(";\n");
        for (Sql statement : Stream.concat(earlier.stream(), Stream.of(this)).toList()) {
            numbered.add(comment
                    + PART.matcher(statement.template).replaceAll(name -> {
                        used.add(Objects.requireNonNull(statement.parts.get(name.group(1)), name.group()));
                        return "{" + (used.size() - 1) + "}";
                    }));
        }
        return DSL.sql(numbered.toString(), used.toArray(QueryPart[]::new));
    }

    private static QueryPart part(Object value) {
        if (value instanceof QueryPart part) {
            return part;
        } else if (value instanceof Sql sql) {
            return sql.render();
        } else if (value instanceof Collection<?> texts) {
            return array(texts.stream(), String.class);
        } else if (value instanceof Duration duration) {
            return DSL.sql("(select {0}::interval)", val(duration.toString()));
        }
        return value instanceof Labelled constant ? constant.literal() : val(value);
    }

    /** The array is sent as text. The subquery makes the server parse it once, and not once for each row. */
    private static QueryPart array(Stream<?> values, Class<?> type) {
        String[] texts = values.map(value -> value instanceof Labelled constant ? constant.label() : value.toString())
                .toArray(String[]::new);
        return DSL.sql(
                "(select {0}::{1}[])::{1}[]",
                val(texts, SQLDataType.CLOB.array()), DSL.raw(SQL_TYPES.getOrDefault(type, "text")));
    }

    private static Object read(Method accessor, Object row) {
        try {
            return accessor.invoke(row);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(accessor.toString(), e);
        }
    }
}
