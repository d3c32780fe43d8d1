package ingestgc.host;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;
import org.jooq.impl.DSL;

/**
 * The columns of {@code ingest_job}, ordered by column number.
 *
 * <p>A deleted job's undo copy, from which the job can be restored, is an array that holds the text of each column in
 * this order. The copy is not stored as JSON, which cannot distinguish a JSON null from an SQL NULL. Nor is it stored
 * as the whole row cast to text, which could not be parsed after the table's columns had changed.
 */
public record JobColumns(List<Column> all) {
    private static final String ATTRIBUTES =
            "from pg_attribute where attrelid = 'public.ingest_job'::regclass and attnum > 0 order by attnum";

    /**
     * An SQL expression for an array of the current column names of {@code ingest_job}, ordered by column number. As in
     * {@link #names}, a dropped column appears as an empty string.
     */
    public static final Sql NAMES =
            Sql.of("array(select case when attisdropped then '' else attname::text end " + ATTRIBUTES + ")");

    /**
     * A column of {@code ingest_job}.
     *
     * @param name the column's name, or an empty string if the column was dropped
     * @param type the column's type without any length limit, such as {@code varchar} for {@code varchar(20)}. A cast
     *     to the type with its limit would silently truncate a value that is too long.
     * @param required whether an {@code INSERT} that omits the column fails
     */
    public record Column(
            String name,
            String type,
            String declaredType,
            boolean generated,
            boolean notNull,
            boolean required,
            boolean enumerated) {
        public boolean isWritable() {
            return !name.isEmpty() && !generated;
        }
    }

    /**
     * Reads the columns of {@code ingest_job} from the catalogue. If the table has a row-level {@code BEFORE INSERT}
     * trigger (bits 1, 2 and 4 of {@code tgtype}), no column is reported as {@code NOT NULL}, because the trigger may
     * supply a value.
     */
    public static JobColumns read(SqlExecutor db) {
        return new JobColumns(Sql.of("""
                select name, type, declared_type, generated, not_null, not_null and not has_default as required,
                       enumerated
                from (select case when attisdropped then '' else attname::text end as name,
                             format_type(atttypid, -1) as type,
                             format_type(atttypid, atttypmod) as declared_type, attgenerated <> '' as generated,
                             attnotnull and not exists (
                                 select from pg_trigger where tgrelid = attrelid and tgtype & 7 = 7) as not_null,
                             atthasdef or attidentity <> ''
                                 or (select typdefault is not null from pg_type where oid = atttypid) as has_default,
                             exists (select from pg_enum where enumtypid = atttypid) as enumerated
                      {attributes}) columns
                """).with("attributes", Sql.of(ATTRIBUTES)).list(db, Column.class));
    }

    public List<String> names() {
        return all.stream().map(Column::name).toList();
    }

    /**
     * Returns an SQL expression that builds the undo copy of the job aliased as {@code j}, as an array with the text of
     * each column in {@code names}. An empty name stands for a dropped column and yields null.
     */
    public static Sql copy(List<String> names) {
        return Sql.of("array[{fields}]::text[]")
                .with(
                        "fields",
                        DSL.list(names.stream()
                                .map(name ->
                                        name.isEmpty() ? DSL.sql("null") : DSL.sql("{0}::text", DSL.name("j", name)))
                                .toList()));
    }
}
