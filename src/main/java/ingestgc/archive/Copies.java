package ingestgc.archive;

import static ingestgc.host.HostTables.JOB;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Sql;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jooq.Name;
import org.jooq.QueryPart;
import org.jooq.impl.DSL;

/**
 * The form of a job's copy: each column as its text, under its name. JSON could not tell its own null from SQL's, and
 * a whole row's text would not outlive a change of the columns.
 */
public final class Copies {
    /** The names of the columns of {@code ingest_job} by number. A dropped one's is empty. */
    public static final Sql COLUMNS = Sql.of("""
            array(select case when attisdropped then '' else attname::text end from pg_attribute
                  where attrelid = 'public.ingest_job'::regclass and attnum > 0 order by attnum)
            """);

    /** The same way, each one's type without its length, which a cast would cut to. Empty if it cannot be written. */
    static final Sql TYPES = Sql.of("""
            array(select case when attisdropped or attgenerated <> '' then '' else format_type(atttypid, -1) end
                  from pg_attribute where attrelid = 'public.ingest_job'::regclass and attnum > 0 order by attnum)
            """);

    /** The columns as they were when a copy was made. Their numbers still hold only in the very same table. */
    record Layout(List<String> columns, boolean sameTable) {
        /** What to insert into today's columns. One that the copy lacks is left to its default. */
        Map<Name, QueryPart> values(List<String> names, List<String> types) {
            Map<Name, QueryPart> values = new LinkedHashMap<>();
            for (int i = 0; i < names.size(); i++) {
                boolean renamed = sameTable
                        && i < columns.size()
                        && !columns.contains(names.get(i))
                        && !names.contains(columns.get(i));
                int field = renamed ? i : columns.indexOf(names.get(i));
                if (field >= 0 && !types.get(i).isEmpty()) {
                    values.put(
                            DSL.name(names.get(i)),
                            DSL.sql("fields[{0}]::{1}", inline(field + 1), DSL.raw(types.get(i))));
                }
            }
            values.put(JOB.updatedAt.getUnqualifiedName(), DSL.sql("now() at time zone 'UTC'"));
            return values;
        }
    }

    private Copies() {}

    /** The copy of job j. */
    public static Sql fields(List<String> columns) {
        return Sql.of("array[{fields}]::text[]")
                .with(
                        "fields",
                        DSL.list(columns.stream()
                                .map(column -> column.isEmpty()
                                        ? DSL.sql("null")
                                        : DSL.sql("{0}::text", DSL.name("j", column)))
                                .toList()));
    }
}
