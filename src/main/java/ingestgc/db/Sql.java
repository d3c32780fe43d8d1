package ingestgc.db;

import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.val;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.DataType;
import org.jooq.Field;
import org.jooq.QueryPart;
import org.jooq.ResultOrRows;
import org.jooq.SQL;
import org.jooq.SQLDialect;
import org.jooq.impl.DSL;
import org.jooq.impl.SQLDataType;

/** SQL with named parts, such as {@code where id = {job}}. jOOQ binds each value at the place where it is named. */
public final class Sql {
    public static final Sql NOTHING = of("");

    private static final Pattern PART = Pattern.compile("\\{([a-z][A-Za-z]*)}");

    private final String template;
    private final Map<String, QueryPart> parts;

    private Sql(String template, Map<String, QueryPart> parts) {
        this.template = template;
        this.parts = parts;
    }

    public static Sql of(String template) {
        return new Sql(template, Map.of());
    }

    public static Sql of(QueryPart part) {
        return of("{part}").with("part", part);
    }

    /**
     * Reads text that a customer wrote. A SQL_ASCII database can hold bytes that are not UTF-8, and the server fails a
     * whole statement rather than send one as text. So it travels as bytes, and such a byte is read as U+FFFD.
     */
    public static Sql customerText(String expression) {
        return of("convert_to(" + expression
                + ", case getdatabaseencoding() when 'SQL_ASCII' then name 'SQL_ASCII' else 'UTF8' end)");
    }

    /** The parts, with commas between them. */
    public static Sql list(List<Sql> parts) {
        return of(DSL.list(parts.stream().map(Sql::render).toList()));
    }

    /** This statement and then another, in one round trip. */
    public Sql then(Sql next) {
        return of("{first};\n{next}").with("first", this).with("next", next);
    }

    /** Gives a part its value: a plain value, a jOOQ expression, or more SQL. A collection becomes an array of text. */
    public Sql with(String name, Object value) {
        Map<String, QueryPart> more = new HashMap<>(parts);
        more.put(name, part(value));
        return new Sql(template, more);
    }

    /** Gives a part an array with one value of each item, for {@code unnest}. */
    public <T> Sql with(String name, Collection<T> items, DataType<?> type, Function<T, Object> column) {
        Stream<Object> values = items.stream().map(column).map(Sql::plain);
        return with(name, array(values.toList(), type));
    }

    /** The rows as values, or as records whose components are named like the columns. */
    public <T> List<T> list(Session session, Class<T> type) {
        return rows(session).into(type);
    }

    public org.jooq.Result<org.jooq.Record> rows(Session session) {
        return Objects.requireNonNull(session.execute(this).result());
    }

    /** For a query that always returns one row. */
    public <T> T one(Session session, Class<T> type) {
        return list(session, type).get(0);
    }

    /** The first row, unless there is none or its only value is null. */
    public <T> Optional<T> first(Session session, Class<T> type) {
        return list(session, type).stream().filter(Objects::nonNull).findFirst();
    }

    /** Counts the rows that the last statement returned or changed. */
    public int run(Session session) {
        ResultOrRows last = session.execute(this);
        return last.result() == null ? last.rows() : last.result().size();
    }

    /** The same statements as plain text, which is much quicker to send again and again. It is only for values of our own. */
    public Sql inlined() {
        return of(DSL.raw(toString()));
    }

    public Condition asCondition() {
        return DSL.condition(render());
    }

    /** The text with its values written out, for people to read. */
    @Override
    public String toString() {
        return DSL.using(SQLDialect.POSTGRES).renderInlined(render());
    }

    SQL render() {
        List<QueryPart> used = new ArrayList<>();
        String numbered = PART.matcher(template).replaceAll(name -> {
            used.add(Objects.requireNonNull(parts.get(name.group(1)), name.group()));
            return "{" + (used.size() - 1) + "}";
        });
        return DSL.sql(numbered, used.toArray(QueryPart[]::new));
    }

    private static QueryPart part(Object value) {
        if (value instanceof QueryPart part) {
            return part;
        } else if (value instanceof Sql sql) {
            return sql.render();
        } else if (value instanceof Collection<?> texts) {
            return array(texts, SQLDataType.CLOB);
        } else if (value instanceof Duration duration) {
            return DSL.sql("(select {0}::interval)", val(duration.toString()));
        }
        // The value is written into the statement, or the planner could not use a partial index on it.
        return value instanceof Labelled constant ? inline(constant.label()) : val(value);
    }

    /** The array is sent as text. The subquery makes the server parse it once, and not once for each row. */
    private static QueryPart array(Collection<?> values, DataType<?> type) {
        Field<String[]> text =
                val(values.stream().map(Object::toString).toArray(String[]::new), SQLDataType.CLOB.array());
        return DSL.sql(
                "(select {0}::{1}[])::{1}[]", text, DSL.raw(type == SQLDataType.CLOB ? "text" : type.getTypeName()));
    }

    private static Object plain(Object value) {
        return value instanceof Labelled constant ? constant.label() : value;
    }
}
