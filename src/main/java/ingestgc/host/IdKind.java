package ingestgc.host;

import static org.jooq.impl.DSL.inline;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.Labelled;
import ingestgc.db.Sql;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jooq.Name;
import org.jooq.impl.DSL;

/**
 * The kind of object that an Agentset id identifies. Agentset's API shows each id with a prefix, such as {@code job_},
 * that is not stored in the database. Operators may enter an id with or without its prefix.
 */
public enum IdKind implements Labelled {
    JOB("job_", "ingest_job"),
    NAMESPACE("ns_", "namespace"),
    ORGANIZATION("org_", "organization");

    private final String prefix;
    private final String table;

    IdKind(String prefix, String table) {
        this.prefix = prefix;
        this.table = table;
    }

    /**
     * Returns the stored ids that {@code typed} may refer to: first the text itself, and then the text without its
     * prefix, if it has one.
     */
    public List<String> spellings(String typed) {
        return typed.startsWith(prefix) ? List.of(typed, typed.substring(prefix.length())) : List.of(typed);
    }

    public List<String> spellings(Collection<String> typed) {
        return typed.stream().flatMap(id -> spellings(id).stream()).toList();
    }

    public String withoutPrefix(String typed) {
        return typed.startsWith(prefix) ? typed.substring(prefix.length()) : typed;
    }

    /**
     * Returns the ids that exist in Agentset's table for this kind, trying each id in {@code typed} both as given and
     * without its prefix.
     */
    public Set<String> existing(Database db, Collection<String> typed) {
        Sql sql = Sql.of("select j.id from {table} j where {chosen}").with("table", table());
        Set<String> existing = new HashSet<>();
        Chunks.each(
                spellings(typed).stream(),
                10_000,
                ids -> existing.addAll(
                        sql.with("chosen", HostTables.jobsAmong(ids)).list(db, String.class)));
        return existing;
    }

    public Name table() {
        return DSL.name("public", table);
    }

    /**
     * Returns an SQL expression that adds the prefix to the id in the given column, as Agentset's API does. An id that
     * already has the prefix is unchanged.
     */
    public Sql withPrefix(String column) {
        return Sql.of("case when starts_with({id}, {prefix}) then {id} else {prefix} || {id} end")
                .with("id", DSL.name(column))
                .with("prefix", inline(prefix));
    }
}
