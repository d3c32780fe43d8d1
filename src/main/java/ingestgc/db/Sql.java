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
 * An immutable piece of SQL: a statement, a sequence of statements or a fragment. It is built either from a jOOQ query
 * or from text with named placeholders, such as {@code where id = {job}}. {@link #with} supplies the value of a
 * placeholder, and jOOQ binds the value wherever the placeholder appears.
 */
public final class Sql {
    public static final Sql NOTHING = of("");

    private static final Pattern PART = Pattern.compile("\\{([a-z][A-Za-z]*)}");

    /**
     * The SQL type of an array's elements for each Java type. Elements of any other Java type are sent as {@code text}.
     */
    private static final Map<Class<?>, String> SQL_TYPES = Map.ofEntries(
            Map.entry(int.class, "int"),
            Map.entry(long.class, "bigint"),
            Map.entry(Long.class, "bigint"),
            Map.entry(boolean.class, "boolean"),
            Map.entry(double.class, "float8"),
            Map.entry(UUID.class, "uuid"),
            Map.entry(Instant.class, "timestamptz"),
            Map.entry(Duration.class, "interval"));

    /** The statements that are executed before {@link #template}, in order. {@link #then} adds to this list. */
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

    /** Returns the contents of a file from the {@code sql/} directory, which is packaged in the jar. */
    public static String textOf(String file) {
        try (InputStream in = Objects.requireNonNull(Sql.class.getResourceAsStream("/sql/" + file))) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /**
     * Returns a subquery that has one row for each record in {@code rows}. Each record component becomes a column with
     * its name in snake case, so {@code batchId} becomes {@code batch_id}.
     */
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
     * Returns an expression that safely reads a column of customer-supplied text. A SQL_ASCII database can contain
     * bytes that are not valid UTF-8, and selecting them as text would fail the whole statement. The expression
     * therefore fetches the value as bytes, and invalid bytes are decoded as U+FFFD.
     */
    public static Field<byte[]> customerText(Field<String> text) {
        return field(
                "convert_to({0}, case getdatabaseencoding() when 'SQL_ASCII' then name 'SQL_ASCII' else 'UTF8' end)",
                byte[].class, text);
    }

    /**
     * Returns a condition that is true if {@code column} equals one of {@code values}. The values are sent as a single
     * array parameter.
     */
    public static <T> Condition among(Field<T> column, Collection<T> values) {
        return condition("{0} = any({1})", column, array(values.stream(), column.getType()));
    }

    /**
     * Wraps {@code condition} so that the planner can apply it only as a filter, and cannot use an index for it or turn
     * it into a join. A null result counts as false.
     */
    public static Condition filterOnly(Condition condition) {
        return condition("({0}) is true", condition);
    }

    /**
     * Returns a condition that is true if {@code column} equals one of the values returned by {@code query}. The query
     * is evaluated once, and each value can then be looked up in the column's index.
     */
    public static <T> Condition among(Field<T> column, Select<Record1<T>> query) {
        return condition("{0} = any(array({1}))", column, query);
    }

    /** Returns the given fragments joined by commas. */
    public static Sql list(List<Sql> parts) {
        return of(DSL.list(parts.stream().map(Sql::render).toList()));
    }

    /**
     * Returns a DO statement that executes the PL/pgSQL code in {@code body}. The body's values are inlined as
     * literals, because DO does not accept bind parameters.
     */
    public static Sql block(Sql body) {
        String text = body.toString();
        String quote = Stream.iterate("$$", shorter -> "$_" + shorter.substring(1))
                .filter(candidate -> !text.contains(candidate))
                .findFirst()
                .orElseThrow();
        return of(DSL.raw("do " + quote + "\n" + text + "\n" + quote));
    }

    /** Returns SQL that executes this statement followed by {@code next}, in a single round trip. */
    public Sql then(Sql next) {
        List<Sql> all = new ArrayList<>(earlier);
        all.add(new Sql(List.of(), template, parts));
        all.addAll(next.earlier);
        return new Sql(all, next.template, next.parts);
    }

    public Sql then(Query next) {
        return then(of(next));
    }

    /**
     * Returns a copy of this SQL with the placeholder {@code name} set to {@code value}. The value may be a plain Java
     * value, a jOOQ expression or another {@code Sql}. A collection is sent as a text array.
     */
    public Sql with(String name, Object value) {
        Map<String, QueryPart> more = new HashMap<>(parts);
        more.put(name, part(value));
        return new Sql(earlier, template, more);
    }

    /**
     * Returns a copy of this SQL with the placeholder {@code name} set to a text array. The array's elements are the
     * results of applying {@code text} to each of {@code items}.
     */
    public <T> Sql with(String name, Collection<T> items, Function<T, String> text) {
        return with(name, items.stream().map(text).toList());
    }

    /**
     * Executes this query and returns its rows as instances of {@code type}. The type is either that of the only
     * column, or a record class whose components match the column names.
     */
    public <T> List<T> list(SqlExecutor db, Class<T> type) {
        Result<org.jooq.Record> rows = db.execute(this).rows();
        return rows.isEmpty() ? List.of() : rows.into(type);
    }

    /** Executes this query and returns its first row. The query must return at least one row. */
    public <T> T one(SqlExecutor db, Class<T> type) {
        return list(db, type).get(0);
    }

    /**
     * Executes this query and returns its first row, or empty if there is none. In a single-column result, null values
     * are skipped.
     */
    public <T> Optional<T> first(SqlExecutor db, Class<T> type) {
        return list(db, type).stream().filter(Objects::nonNull).findFirst();
    }

    /** Executes this SQL and returns the number of rows that its last statement returned or changed. */
    public int run(SqlExecutor db) {
        return db.execute(this).count();
    }

    /**
     * Returns this SQL as pre-rendered text with its values inlined, which is much faster to execute repeatedly. Use
     * this method only if all values are generated by ingest-gc, and never for external input.
     */
    public Sql inlined() {
        return of(DSL.raw(toString()));
    }

    public Condition asCondition() {
        return condition(render());
    }

    /** Returns the SQL text with its values inlined as literals, in a form that people can read. */
    @Override
    public String toString() {
        return DSL.using(SQLDialect.POSTGRES).renderInlined(render());
    }

    SQL render() {
        return render("");
    }

    /** Converts this SQL to a jOOQ object, and puts {@code comment} at the start of each statement. */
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

    /**
     * Returns an expression for a SQL array that contains {@code values}. The array is sent as text and cast in a
     * subquery, so that the server parses it once rather than once for each row.
     */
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
