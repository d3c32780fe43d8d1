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

/** Agentset's kinds of id. Its API shows each with a prefix that is not stored, and operators paste either form. */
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

    /** The stored ids that this text may mean, the exact one first. */
    public List<String> spellings(String typed) {
        return typed.startsWith(prefix) ? List.of(typed, typed.substring(prefix.length())) : List.of(typed);
    }

    public List<String> spellings(Collection<String> typed) {
        return typed.stream().flatMap(id -> spellings(id).stream()).toList();
    }

    public String withoutPrefix(String typed) {
        return typed.startsWith(prefix) ? typed.substring(prefix.length()) : typed;
    }

    /** The spellings of these ids that have a row. */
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

    /** The id in this column as Agentset's API shows it. */
    public Sql withPrefix(String column) {
        return Sql.of("case when starts_with({id}, {prefix}) then {id} else {prefix} || {id} end")
                .with("id", DSL.name(column))
                .with("prefix", inline(prefix));
    }
}
