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
 * Maps the values in a job's undo copy to the current columns of {@code ingest_job}, which may have changed since the
 * job was deleted.
 *
 * <p>Values are normally matched by column number, so a value is restored correctly even if its column has been
 * renamed. If the table has been rebuilt, for example from a dump, the columns may have been renumbered, and values are
 * matched by column name instead.
 *
 * <p>The SQL expressions that this class builds read the undo copy from the array {@code collected_job.fields}.
 */
final class ColumnMapping {
    /**
     * The structure that {@code ingest_job} had when an undo copy was made.
     *
     * @param columns the column names in order of column number, with an empty string for each dropped column
     * @param sameOid whether the table still has the same PostgreSQL object id (oid), which changes if the table is
     *     dropped and created again
     */
    record Layout(List<String> columns, boolean sameOid) {}

    /**
     * The columns that reveal whether the table {@code ingest_job} has been rebuilt, for example from a dump.
     * PostgreSQL gives each column a number ({@code attnum}), which only a rebuild can change. If a column in this list
     * has a different number than when a job was deleted, the table has been rebuilt. Comparing the table's oid alone
     * does not detect every rebuild.
     *
     * <p>The list contains only names that Agentset is not expected to reuse for other columns.
     */
    private static final List<String> STABLE_COLUMNS = List.of("id", "namespaceId", "status", "createdAt", "updatedAt");

    private final List<String> copied;
    private final boolean byNumber;
    private final JobColumns currentColumns;

    /**
     * For each column that is written when a job is restored, the SQL expression that supplies the column's value as
     * text. Columns that are not in this map get their default values.
     */
    private final Map<Column, Sql> texts = new LinkedHashMap<>();

    /**
     * The zero-based indexes, in an undo copy's array of values, of the columns that {@code ingest_job} no longer has.
     */
    private final Set<Integer> dropped = new TreeSet<>();

    /**
     * SQL conditions that are true if {@code restore --set} loses no data. That option replaces column values that were
     * saved when the job was deleted. The list has one condition for each replaced value. Nothing is lost if the saved
     * value is null or equals the new value.
     */
    private final List<Condition> replacedWithoutLoss = new ArrayList<>();

    /**
     * Returns a statement that stores the column values given with {@code restore --set} in the transaction-local
     * PostgreSQL setting {@code ingest_gc.overrides}. The SQL expressions that this class builds read the values from
     * that setting. The values may contain customer data, so they are sent as bind parameters and never appear in SQL
     * text that the server could log.
     */
    static Sql bindOverrides(Map<String, String> overrides) {
        return Sql.of("select num_nulls(set_config('ingest_gc.overrides',"
                        + " jsonb_object({names}, {values})::text, true))")
                .with("names", overrides.keySet())
                .with("values", overrides.values());
    }

    /**
     * Creates a mapping from the columns that {@code ingest_job} had when an undo copy was made ({@code layout}) to the
     * columns that the table has now.
     *
     * @param overridden the names of the columns whose values are given with {@code --set}
     */
    ColumnMapping(Layout layout, JobColumns currentColumns, Set<String> overridden) {
        List<String> names = currentColumns.names();
        this.copied = layout.columns();
        this.currentColumns = currentColumns;
        this.byNumber = layout.sameOid()
                && STABLE_COLUMNS.stream()
                        .filter(name -> copied.contains(name) && names.contains(name))
                        .allMatch(name -> copied.indexOf(name) == names.indexOf(name));
        IntStream.range(0, copied.size())
                .filter(index -> !copied.get(index).isEmpty())
                .forEach(dropped::add);
        for (int number = 0; number < names.size(); number++) {
            Column column = currentColumns.all().get(number);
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
     * Returns an SQL expression that raises an error if the value to be restored is not valid for the type of
     * {@code column}. Unlike a plain cast, the expression also rejects a value that exceeds the column's length limit.
     */
    Sql conversion(Column column) {
        return Sql.of("num_nulls({value}, (select v"
                        + " from jsonb_to_record(jsonb_build_object('v', {text}::text)) t (v {type})))")
                .with("value", value(column))
                .with("text", Objects.requireNonNull(texts.get(column)))
                .with("type", DSL.raw(column.declaredType()));
    }

    /**
     * Returns an SQL expression for an array of the names of the columns whose saved values cannot be restored. These
     * columns have a non-null value in the job's undo copy, but no longer exist in {@code ingest_job}.
     */
    Sql lostColumns() {
        List<? extends Field<String>> names = dropped.stream()
                .map(index ->
                        DSL.when(condition("fields[{0}] is not null", inline(index + 1)), inline(copied.get(index))))
                .toList();
        return Sql.of("array_remove(array[{names}]::text[], null)").with("names", DSL.list(names));
    }

    /**
     * Returns an SQL condition that is true if a job is certain to be restored with all its saved values. A value is
     * lost if, for example, its column has been dropped or {@code --set} replaces it.
     *
     * <p>If the condition is true, the saved values are erased after the job is restored. Otherwise they are kept until
     * they expire.
     */
    Sql isComplete() {
        Predicate<String> live = name -> !name.isEmpty();
        boolean certain = byNumber
                || copied.stream()
                        .filter(live)
                        .toList()
                        .equals(currentColumns.names().stream().filter(live).toList());
        Condition noneLost =
                Sql.of("cardinality({lost}) = 0").with("lost", lostColumns()).asCondition();
        return certain ? Sql.of(noneLost.and(DSL.and(replacedWithoutLoss))) : Sql.of("false");
    }

    /**
     * Returns an SQL expression that names the first column that prevents a deleted job from being restored. The
     * expression evaluates to null if it finds no such column. It detects only two problems:
     *
     * <ul>
     *   <li>A {@code NOT NULL} column would have no value.
     *   <li>An enum column would have a value that its type does not allow.
     * </ul>
     */
    Sql rejectedColumn() {
        List<Sql> cases = new ArrayList<>(List.of(Sql.of("null::text")));
        for (Column column : currentColumns.all()) {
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
