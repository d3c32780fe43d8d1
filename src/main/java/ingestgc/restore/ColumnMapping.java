package ingestgc.restore;

import static ingestgc.host.HostTables.JOB;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import ingestgc.host.JobColumns;
import ingestgc.host.JobColumns.Column;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;

/**
 * Where each value of a copy goes in today's {@code ingest_job}. A value follows its own column, by the column's
 * number, through any renaming. A dump renumbers the columns, so in another table only their names are left to go by.
 */
final class ColumnMapping {
    /** The columns as they were when a copy was made, and whether the table still has the same oid. */
    record Layout(List<String> columns, boolean sameOid) {}

    /**
     * No other column will ever take one of these names. So if one has a different number, this is another table that
     * happens to have the same oid.
     */
    private static final List<String> LANDMARKS = List.of("id", "namespaceId", "status", "createdAt", "updatedAt");

    private final List<String> copied;
    private final boolean byNumber;
    private final JobColumns today;

    /** For each column that an INSERT names, its text, over {@code fields}. The others get their defaults. */
    private final Map<Column, Sql> texts = new LinkedHashMap<>();

    /** The indexes in the copy whose column is gone. */
    private final Set<Integer> dropped = new TreeSet<>();

    /** For each value of the copy that {@code --set} replaces, a condition that nothing is lost by that. */
    private final List<Condition> replacedWithoutLoss = new ArrayList<>();

    /**
     * Hands the values of {@code --set} to the transaction in which a mapping is used. They may be a customer's text,
     * so they are bound, and are in no statement that the server could log.
     */
    static Sql supply(Map<String, String> overrides) {
        return Sql.of("select num_nulls(set_config('ingest_gc.overrides',"
                        + " jsonb_object({names}, {values})::text, true))")
                .with("names", overrides.keySet())
                .with("values", overrides.values());
    }

    /** {@code overridden} has the names of the columns of {@code --set}. */
    ColumnMapping(Layout layout, JobColumns today, Set<String> overridden) {
        List<String> names = today.names();
        this.copied = layout.columns();
        this.today = today;
        this.byNumber = layout.sameOid()
                && LANDMARKS.stream()
                        .filter(name -> copied.contains(name) && names.contains(name))
                        .allMatch(name -> copied.indexOf(name) == names.indexOf(name));
        IntStream.range(0, copied.size())
                .filter(index -> !copied.get(index).isEmpty())
                .forEach(dropped::add);
        for (int number = 0; number < names.size(); number++) {
            Column column = today.all().get(number);
            int index = byNumber ? number : copied.indexOf(column.name());
            boolean inCopy = !column.name().isEmpty() && dropped.remove(index);
            boolean updatedAt = column.name().equals(JOB.UPDATED_AT.getName())
                    || (inCopy && copied.get(index).equals(JOB.UPDATED_AT.getName()));
            if (overridden.contains(column.name())) {
                Sql override = Sql.of("(select current_setting('ingest_gc.overrides')::jsonb ->> {column})")
                        .with("column", column.name());
                texts.put(column, override);
                if (inCopy && !updatedAt) {
                    replacedWithoutLoss.add(Sql.of("({old} = {new}) is not false")
                            .with("old", field(index))
                            .with("new", override)
                            .asCondition());
                }
            } else if (updatedAt) {
                texts.put(column, Sql.of("(now() at time zone 'UTC')::text"));
            } else if (inCopy && column.isWritable()) {
                texts.put(column, field(index));
            }
        }
    }

    private static Sql field(int index) {
        return Sql.of("fields[{index}]").with("index", inline(index + 1));
    }

    Set<Column> written() {
        return texts.keySet();
    }

    Sql names() {
        return Sql.of(DSL.list(
                written().stream().map(column -> DSL.name(column.name())).toList()));
    }

    Sql values() {
        return Sql.list(written().stream().map(this::value).toList());
    }

    private Sql value(Column column) {
        return Sql.of("{text}::{type}")
                .with("text", Objects.requireNonNull(texts.get(column)))
                .with("type", DSL.raw(column.type()));
    }

    /**
     * An expression that fails if the column's type does not take its value. Unlike a cast, it also checks the length.
     */
    Sql conversion(Column column) {
        return Sql.of("num_nulls({value}, (select v"
                        + " from jsonb_to_record(jsonb_build_object('v', {text}::text)) t (v {type})))")
                .with("value", value(column))
                .with("text", Objects.requireNonNull(texts.get(column)))
                .with("type", DSL.raw(column.declaredType()));
    }

    /** The names of the columns that are gone, and in which this copy has a value. */
    Sql lostColumns() {
        List<? extends Field<String>> names = dropped.stream()
                .map(index ->
                        DSL.when(condition("fields[{0}] is not null", inline(index + 1)), inline(copied.get(index))))
                .toList();
        return Sql.of("array_remove(array[{names}]::text[], null)").with("names", DSL.list(names));
    }

    /** Whether the restored job certainly has all that its copy has. If not, the copy stays until it expires. */
    Sql isComplete() {
        Predicate<String> live = name -> !name.isEmpty();
        boolean certain = byNumber
                || copied.stream()
                        .filter(live)
                        .toList()
                        .equals(today.names().stream().filter(live).toList());
        Condition noneLost =
                Sql.of("cardinality({lost}) = 0").with("lost", lostColumns()).asCondition();
        return certain ? Sql.of(noneLost.and(DSL.and(replacedWithoutLoss))) : Sql.of("false");
    }

    /** The first column for which this copy has no value that the server would take, as far as that can be foreseen. */
    Sql rejectedColumn() {
        List<Sql> cases = new ArrayList<>(List.of(Sql.of("null::text")));
        for (Column column : today.all()) {
            Sql text = texts.get(column);
            if (text == null ? column.isWritable() && column.required() : column.notNull() || column.enumerated()) {
                String test = column.enumerated()
                        ? "coalesce({text}::text <> all(enum_range(null::{type})::text[]), {notNull})"
                        : "{text}::text is null";
                cases.add(Sql.of("case when " + test + " then {name} end")
                        .with("text", Objects.requireNonNullElse(text, Sql.of("null")))
                        .with("type", DSL.raw(column.type()))
                        .with("notNull", inline(column.notNull()))
                        .with("name", inline(column.name())));
            }
        }
        return Sql.of("coalesce({cases})").with("cases", Sql.list(cases));
    }
}
