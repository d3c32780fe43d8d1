package ingestgc.run;

import static ingestgc.db.Tables.SCHEDULE_SETTING;
import static java.util.stream.Collectors.joining;
import static org.jooq.impl.DSL.select;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.input.UsageException;
import ingestgc.safety.Grants;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.SchemaState;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * The settings that the schedule relies on, as the database remembers them. An operator's shell seldom has them, and
 * their defaults could delete or send what the schedule would not.
 */
public final class ScheduleSettings {
    private record Stored(String name, String value) {}

    private ScheduleSettings() {}

    /** The values by name, as they were written. It refuses a role that cannot read them. */
    public static Map<String, String> read(Database db, SchemaState schema) {
        SafetyChecks.refuseWithFixes(Grants.onGuards(db, schema));
        Map<String, String> values = new TreeMap<>();
        Sql.of(select(SCHEDULE_SETTING.NAME, SCHEDULE_SETTING.VALUE).from(SCHEDULE_SETTING))
                .list(schema.tableOrEmpty(db, SCHEDULE_SETTING.getName()), Stored.class)
                .forEach(stored -> values.put(stored.name(), stored.value()));
        return values;
    }

    /** Refuses a command that was not given one of them, and would use it. */
    static void requireGiven(Database db, SchemaState schema, RunOrigin origin) {
        Map<String, String> lacking = origin.omitted().isEmpty() ? new HashMap<>() : read(db, schema);
        lacking.keySet().retainAll(origin.omitted());
        if (!lacking.isEmpty()) {
            throw new UsageException("the schedule runs with " + describe(lacking)
                    + ", which this command was not given, so nothing was deleted or sent."
                    + " Add --as-scheduled to use those values, or --accept-defaults to go without them");
        }
    }

    /** Stores each of these values. An empty one is forgotten. */
    static void store(Database db, Map<String, String> values) {
        if (!values.isEmpty()) {
            List<Stored> given = values.entrySet().stream()
                    .map(setting -> new Stored(setting.getKey(), setting.getValue()))
                    .toList();
            Sql.of("""
                    with given as {given},
                    forgotten as (delete from ingest_gc.schedule_setting where name in (select name from given where value = ''))
                    insert into ingest_gc.schedule_setting
                    select * from given where value <> '' except table ingest_gc.schedule_setting
                    on conflict (name) do update set value = excluded.value
                    """).with("given", Sql.table(Stored.class, given)).run(db);
        }
    }

    /** For a person: {@code grace: 30d; exclude-organization: o2}. */
    public static String describe(Map<String, String> values) {
        return values.entrySet().stream()
                .map(setting -> setting.getKey() + ": " + RunOrigin.shortened(setting.getValue()))
                .collect(joining("; "));
    }
}
