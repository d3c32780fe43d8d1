package ingestgc.rule;

import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.HostTables;
import ingestgc.host.Ids;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jooq.Condition;
import org.jooq.Field;

/** Which jobs the operator wants collected. An empty list restricts nothing, and an exclusion always wins. */
public record Selection(
        Grace grace,
        List<String> namespaces,
        List<String> organizations,
        List<String> excludedNamespaces,
        List<String> excludedOrganizations) {

    /** A setting names an id that matches no row. */
    public static final class UnknownId extends RuntimeException {
        UnknownId(String message) {
            super(message);
        }
    }

    /** Replaces ids as typed with ids as stored. A mistyped exclusion must not delete what it was meant to keep. */
    public Selection resolve(Database db) {
        return new Selection(
                grace,
                stored(db, Ids.NAMESPACE, namespaces, false),
                stored(db, Ids.ORGANIZATION, organizations, false),
                stored(db, Ids.NAMESPACE, excludedNamespaces, true),
                stored(db, Ids.ORGANIZATION, excludedOrganizations, true));
    }

    /** The same for every spelling of a resolved selection. It is stored, as the name of the selection's cursor. */
    public String key() {
        return List.of(grace.byStatus(), namespaces, organizations, excludedNamespaces, excludedOrganizations)
                .toString();
    }

    /** Over namespace n and organization o. */
    public Condition owners() {
        return organization().and(listed(HostTables.NAMESPACE.id, namespaces, excludedNamespaces));
    }

    public Condition organization() {
        return listed(HostTables.ORGANIZATION.id, organizations, excludedOrganizations);
    }

    private static Condition listed(Field<String> id, List<String> only, List<String> except) {
        return (only.isEmpty() ? trueCondition() : among(id, only))
                .and(except.isEmpty() ? noCondition() : among(id, except).not());
    }

    /** The server hashes a subquery, and would search a plain array from its start for each row. */
    private static Condition among(Field<String> id, List<String> ids) {
        return Sql.of("({id} in (select unnest({ids}))) is true")
                .with("id", id)
                .with("ids", ids)
                .asCondition();
    }

    private static List<String> stored(Database db, Ids kind, List<String> typed, boolean excluding) {
        Set<String> existing = kind.existing(db, typed);
        TreeSet<String> ids = new TreeSet<>();
        for (String id : typed) {
            List<String> matches =
                    kind.spellings(id).stream().filter(existing::contains).toList();
            if (matches.isEmpty()) {
                String setting = (excluding ? "exclude-" : "") + kind.label();
                throw new UnknownId(setting + ": no " + kind.label() + " has the id " + id);
            }
            // Where both spellings exist, err on the side of keeping.
            ids.addAll(excluding ? matches : matches.subList(0, 1));
        }
        return List.copyOf(ids);
    }
}
