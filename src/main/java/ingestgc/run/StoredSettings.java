package ingestgc.run;

import static ingestgc.db.Tables.SCHEDULE_SETTING;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;
import static org.jooq.impl.DSL.deleteFrom;
import static org.jooq.impl.DSL.selectOne;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.safety.Grants;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.SchemaState;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jooq.Condition;

/**
 * A snapshot of the settings stored in the database. Only the command {@code ingest-gc settings} changes the stored
 * settings.
 *
 * @param values the values by setting name. A setting that is absent has its default value.
 * @param unconfirmed the names of the settings that no operator has stored explicitly. Earlier releases saved a run's
 *     settings automatically, so these values may have come from someone's shell by accident. They still apply.
 * @param revision a token that changes whenever a stored setting changes
 */
public record StoredSettings(Map<String, String> values, Set<String> unconfirmed, String revision) {
    public static final StoredSettings NONE = new StoredSettings(Map.of(), Set.of(), "");

    /**
     * The first version of the ingest_gc schema that records when each setting was stored, in the column
     * {@code stored_at}.
     */
    private static final int STORED_AT_SINCE = 10;

    private static final int MAX_DESCRIBED_LENGTH = 200;

    private static final Sql REVISION = Sql.of("""
            (select coalesce(string_agg(concat(name, ' ', {storedAt}), ',' order by name), '')
             from ingest_gc.schedule_setting)""");
    /**
     * An SQL expression for a setting's value, which rewrites a retention period such as {@code 150m} as
     * {@code 150min}. Up to version 12 of the ingest_gc schema, minutes could be stored with the suffix {@code m}.
     */
    private static final Sql VALUE = Sql.of("""
            case when name in ('grace', 'grace-failed', 'grace-cancelled', 'grace-empty', 'history', 'undo-window')
                      and value ~ '^[0-9]+m$' then value || 'in' else value end""");

    private static final Sql STORED_AT = Sql.of("extract(epoch from stored_at)");

    /**
     * Reads the stored settings from the database. Throws an exception if the role cannot read them, or if the
     * ingest_gc schema is newer than this release.
     */
    public static StoredSettings read(Database db) {
        SchemaState schema = SchemaState.of(db);
        SafetyChecks.refuseWithFixes(Grants.findUnreadableHoldsOrSettings(db, schema));
        return read(
                schema.tableOrEmpty(db, SCHEDULE_SETTING.getName()),
                schema.version() < STORED_AT_SINCE ? Sql.of("null") : STORED_AT);
    }

    private static StoredSettings read(SqlExecutor db, Sql storedAt) {
        record Row(String name, String value, boolean unconfirmed, String revision) {}
        List<Row> rows = Sql.of("""
                select name, {value} as value, {storedAt} is null as unconfirmed, {revision} as revision
                from ingest_gc.schedule_setting""")
                .with("value", VALUE)
                .with("storedAt", storedAt)
                .with("revision", REVISION.with("storedAt", storedAt))
                .list(db, Row.class);
        return new StoredSettings(
                new TreeMap<>(rows.stream().collect(toMap(Row::name, Row::value))),
                rows.stream().filter(Row::unconfirmed).map(Row::name).collect(toSet()),
                rows.stream().map(Row::revision).findFirst().orElse(""));
    }

    /** Returns an SQL condition that is true if the stored settings have not changed since this snapshot was read. */
    public Condition isCurrent() {
        return Sql.of("{stored} = {revision}")
                .with("stored", REVISION.with("storedAt", STORED_AT))
                .with("revision", revision)
                .asCondition();
    }

    /** Returns whether the stored settings have changed since this snapshot was read. */
    public boolean haveChanged(SqlExecutor db) {
        return Sql.of(selectOne().where(isCurrent())).run(db) == 0;
    }

    /**
     * Replaces the settings in the database with {@code next}. This method is safe to repeat.
     *
     * @throws CommandFailedException if another command has changed the stored settings since this snapshot was read
     */
    public void replaceWith(StoredSettings next, SqlExecutor tx) {
        Sql.of("lock table ingest_gc.schedule_setting in share row exclusive mode")
                .run(tx);
        StoredSettings found = read(tx, STORED_AT);
        if (!found.values.equals(values) && !found.values.equals(next.values)) {
            throw new CommandFailedException(
                    "another command has just changed the settings, so nothing was stored: preview the change again");
        }
        record Value(String name, String value) {}
        List<Value> confirmed = next.values.entrySet().stream()
                .filter(setting -> !next.unconfirmed.contains(setting.getKey()))
                .map(setting -> new Value(setting.getKey(), setting.getValue()))
                .toList();
        Sql.of(deleteFrom(SCHEDULE_SETTING)
                        .where(Sql.among(SCHEDULE_SETTING.NAME, next.values.keySet())
                                .not()))
                .then(Sql.of("""
                        insert into ingest_gc.schedule_setting as s (name, value, stored_at)
                        select name, value, clock_timestamp() from {confirmed} given
                        on conflict (name) do update set value = excluded.value, stored_at = excluded.stored_at
                        where s.value <> excluded.value or s.stored_at is null
                        """).with("confirmed", Sql.table(Value.class, confirmed)))
                .run(tx);
    }

    /** Formats settings for display, such as {@code grace: 30d; exclude-organization: o2}. */
    public static String describe(Map<String, String> values) {
        return values.entrySet().stream()
                .map(setting -> setting.getKey() + ": "
                        + (setting.getValue().length() > MAX_DESCRIBED_LENGTH
                                ? "a long list (see `ingest-gc settings`)"
                                : setting.getValue()))
                .collect(joining("; "));
    }
}
