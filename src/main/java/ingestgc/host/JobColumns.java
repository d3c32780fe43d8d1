package ingestgc.host;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.util.List;
import org.jooq.impl.DSL;

/**
 * The columns of {@code ingest_job}, in the order of their numbers. A copy of a job is an array with the text of each
 * column, in that order. JSON would not do, since it cannot tell its own null from SQL's. Nor would the text of the
 * whole row, which cannot be read back once the columns have changed.
 */
public record JobColumns(List<Column> all) {
    private static final String ATTRIBUTES =
            "from pg_attribute where attrelid = 'public.ingest_job'::regclass and attnum > 0 order by attnum";

    /** The same as {@link #names}, for a statement. */
    public static final Sql NAMES =
            Sql.of("array(select case when attisdropped then '' else attname::text end " + ATTRIBUTES + ")");

    /**
     * One column.
     *
     * @param name empty if the column was dropped
     * @param type without its length, to which a cast would cut a value
     * @param required whether an INSERT that leaves it out fails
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
     * If the table has a BEFORE INSERT trigger (the bits 1, 2 and 4 of its type), no column counts as NOT NULL, since
     * that may fill it.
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

    /** The copy of job j, which has these columns. */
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
