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
     * Returns the forms in which an id that an operator has entered may be stored in the database. The first is
     * {@code typed} itself. If {@code typed} starts with this kind's prefix, such as {@code job_}, the second is the id
     * without that prefix.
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
     * Returns those of the given ids that exist in Agentset's table of jobs, namespaces or organizations, depending on
     * this kind. Each id is looked up both as given and without its prefix, such as {@code job_}, and is returned as it
     * is stored.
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
     * Returns an SQL expression that formats the id in the given column as Agentset's API does, by adding this kind's
     * prefix, such as {@code job_}. An id that already has the prefix is unchanged.
     */
    public Sql withPrefix(String column) {
        return Sql.of("case when starts_with({id}, {prefix}) then {id} else {prefix} || {id} end")
                .with("id", DSL.name(column))
                .with("prefix", inline(prefix));
    }
}
