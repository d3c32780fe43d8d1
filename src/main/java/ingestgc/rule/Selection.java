package ingestgc.rule;

import ingestgc.db.Database;
import ingestgc.db.Mode;
import ingestgc.host.Ids;
import java.util.List;
import java.util.TreeSet;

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

    private static List<String> stored(Database db, Ids kind, List<String> typed, boolean excluding) {
        if (typed.isEmpty()) {
            return typed;
        }
        String sql = "select id from public." + kind.label() + " where id = any(?::text[])";
        Object spellings =
                typed.stream().flatMap(id -> kind.spellings(id).stream()).toArray(String[]::new);
        List<String> existing = db.transaction(Mode.BRIEF, tx -> tx.list(sql, row -> row.text("id"), spellings));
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
