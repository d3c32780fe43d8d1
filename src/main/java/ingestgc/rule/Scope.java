package ingestgc.rule;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static java.util.stream.Collectors.joining;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.OurSchema;
import ingestgc.db.Sql;
import ingestgc.db.Tables.OwnedTable;
import ingestgc.db.TransactionProfile;
import ingestgc.host.Ids;
import ingestgc.input.BadUsage;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The namespace and organization lists. An empty one restricts nothing, and an exclusion always wins. */
public record Scope(
        List<String> namespaces,
        List<String> organizations,
        List<String> excludedNamespaces,
        List<String> excludedOrganizations) {
    public static final Scope ALL = new Scope(List.of(), List.of(), List.of(), List.of());

    private static final Logger LOG = LoggerFactory.getLogger(Scope.class);

    /** Replaces ids as typed with ids as stored, sorted. A mistyped exclusion must not delete what it was to keep. */
    public Scope resolve(Database db) {
        return new Scope(
                stored(db, Ids.NAMESPACE, namespaces, false),
                stored(db, Ids.ORGANIZATION, organizations, false),
                stored(db, Ids.NAMESPACE, excludedNamespaces, true),
                stored(db, Ids.ORGANIZATION, excludedOrganizations, true));
    }

    /** Records that these resolved ids were real, so that a customer's deletion does not stop the runs that list it. */
    public void remember(Database db, Duration history) {
        Sql insert = Sql.of("""
                insert into ingest_gc.listed (kind, id) select {kind}, id from unnest({ids}) id group by id
                on conflict (kind, id) do update set seen_at = now() where listed.seen_at < now() - {stale}
                """).with("stale", Durations.min(Duration.ofDays(1), history.dividedBy(2)));
        Map.of(
                        Ids.NAMESPACE,
                        List.of(namespaces, excludedNamespaces),
                        Ids.ORGANIZATION,
                        List.of(organizations, excludedOrganizations))
                .forEach((kind, lists) -> Chunks.each(
                        lists.stream().flatMap(List::stream),
                        10_000,
                        ids -> insert.with("kind", kind).with("ids", ids).run(db)));
    }

    /** The lists that narrow it, in words. Empty if there are none. */
    public String describe() {
        return Stream.of(
                        describe("namespace ", namespaces),
                        describe("organization ", organizations),
                        describe("all but namespace ", excludedNamespaces),
                        describe("all but organization ", excludedOrganizations))
                .filter(text -> !text.isEmpty())
                .collect(joining("; "));
    }

    private static String describe(String what, List<String> ids) {
        return ids.isEmpty()
                ? ""
                : what
                        + String.join(", ", ids.subList(0, Math.min(5, ids.size())))
                        + (ids.size() > 5 ? " and " + (ids.size() - 5) + " more" : "");
    }

    /** Every stored id that the lists, as they were typed, may mean. */
    public List<String> spellings() {
        return Stream.of(
                        Ids.NAMESPACE.spellings(namespaces),
                        Ids.NAMESPACE.spellings(excludedNamespaces),
                        Ids.ORGANIZATION.spellings(organizations),
                        Ids.ORGANIZATION.spellings(excludedOrganizations))
                .flatMap(List::stream)
                .toList();
    }

    public Scope withoutExclusions() {
        return new Scope(namespaces, organizations, List.of(), List.of());
    }

    /** Over namespace n and organization o. */
    public Condition owners() {
        return organization().and(listed(NAMESPACE.id, namespaces, excludedNamespaces));
    }

    public Condition organization() {
        return listed(ORGANIZATION.id, organizations, excludedOrganizations);
    }

    public Condition rowsOf(OwnedTable table) {
        return listed(table.namespaceId, namespaces, excludedNamespaces)
                .and(listed(table.organizationId, organizations, excludedOrganizations));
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
        List<String> absent = typed.stream()
                .filter(id -> Collections.disjoint(kind.spellings(id), existing))
                .toList();
        Set<String> deleted = absent.isEmpty() || !OurSchema.read(db).tables().contains("listed")
                ? Set.of()
                : remembered(db, kind, absent);
        String setting = (excluding ? "exclude-" : "") + kind.label();
        TreeSet<String> ids = new TreeSet<>();
        for (String id : typed) {
            List<String> matches = kind.spellings(id).stream()
                    .filter(one -> existing.contains(one) || deleted.contains(one))
                    .toList();
            if (matches.isEmpty()) {
                throw new BadUsage(setting + ": no " + kind.label() + " has the id " + id);
            }
            // Where both spellings exist, err on the side of keeping.
            ids.addAll(excluding ? matches : matches.subList(0, 1));
        }
        if (!absent.isEmpty()) {
            LOG.warn(
                    "{}: {} no longer exists{}",
                    setting,
                    absent.get(0),
                    absent.size() > 1 ? ", nor do " + (absent.size() - 1) + " more" : "");
        }
        return List.copyOf(ids);
    }

    private static Set<String> remembered(Database db, Ids kind, List<String> typed) {
        return Set.copyOf(Sql.of("""
                select id from (select id from ingest_gc.listed where kind = {kind}
                                union select {owner} from ingest_gc.owner) known
                where id in (select unnest({ids}))
                """)
                .with("kind", kind)
                .with("owner", kind == Ids.NAMESPACE ? KNOWN_OWNER.namespaceId : KNOWN_OWNER.organizationId)
                .with("ids", kind.spellings(typed))
                .list(db.under(TransactionProfile.REPORT), String.class));
    }
}
