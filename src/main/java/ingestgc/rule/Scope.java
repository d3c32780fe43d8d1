package ingestgc.rule;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.Tables.LISTED;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static java.util.stream.Collectors.joining;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.IdKind;
import ingestgc.input.UsageException;
import ingestgc.schema.SchemaState;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Table;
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

    /**
     * Replaces the ids as typed with the ids as stored, sorted. It refuses an unknown id, since a mistyped exclusion
     * would delete what it was meant to keep.
     */
    public Scope resolve(Database db) {
        return new Scope(
                stored(db, IdKind.NAMESPACE, namespaces, false),
                stored(db, IdKind.ORGANIZATION, organizations, false),
                stored(db, IdKind.NAMESPACE, excludedNamespaces, true),
                stored(db, IdKind.ORGANIZATION, excludedOrganizations, true));
    }

    /** Records that these resolved ids were real, so that a customer's deletion does not stop the runs that list it. */
    public void remember(Database db, Duration history) {
        Sql insert = Sql.of("""
                insert into ingest_gc.listed (kind, id) select {kind}, id from unnest({ids}) id group by id
                on conflict (kind, id) do update set seen_at = now() where listed.seen_at < now() - {stale}
                """).with("stale", Durations.min(Duration.ofDays(1), history.dividedBy(2)));
        Map.of(
                        IdKind.NAMESPACE,
                        List.of(namespaces, excludedNamespaces),
                        IdKind.ORGANIZATION,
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

    /** A step of maintenance that forgets the ids which no run has listed for this long, and which these lists lack too. */
    public Sql pruneListed(Duration history) {
        List<String> stillListed = Stream.of(
                        IdKind.NAMESPACE.spellings(namespaces),
                        IdKind.NAMESPACE.spellings(excludedNamespaces),
                        IdKind.ORGANIZATION.spellings(organizations),
                        IdKind.ORGANIZATION.spellings(excludedOrganizations))
                .flatMap(List::stream)
                .toList();
        return AdaptiveSteps.deleting(
                LISTED, LISTED.SEEN_AT.lt(ServerTime.ago(history)).andNot(among(LISTED.ID, stillListed)));
    }

    public Scope withoutExclusions() {
        return new Scope(namespaces, organizations, List.of(), List.of());
    }

    /** Over namespace n and organization o. */
    public Condition owners() {
        return organization().and(listed(NAMESPACE.ID, namespaces, excludedNamespaces));
    }

    public Condition organization() {
        return listed(ORGANIZATION.ID, organizations, excludedOrganizations);
    }

    /** Over one of our tables that has the columns namespace_id and organization_id. */
    public Condition rowsOf(Table<?> table) {
        return listed(Objects.requireNonNull(table.field("namespace_id", String.class)), namespaces, excludedNamespaces)
                .and(listed(
                        Objects.requireNonNull(table.field("organization_id", String.class)),
                        organizations,
                        excludedOrganizations));
    }

    private static Condition listed(Field<String> id, List<String> only, List<String> except) {
        return (only.isEmpty() ? trueCondition() : among(id, only))
                .and(except.isEmpty() ? noCondition() : among(id, except).not());
    }

    private static Condition among(Field<String> id, List<String> ids) {
        return Sql.of("({id} in (select unnest({ids}))) is true")
                .with("id", id)
                .with("ids", ids)
                .asCondition();
    }

    private static List<String> stored(Database db, IdKind kind, List<String> typed, boolean excluding) {
        Set<String> existing = kind.existing(db, typed);
        List<String> absent = typed.stream()
                .filter(id -> Collections.disjoint(kind.spellings(id), existing))
                .toList();
        Set<String> deleted =
                absent.isEmpty() || !SchemaState.read(db).has("listed") ? Set.of() : remembered(db, kind, absent);
        String setting = (excluding ? "exclude-" : "") + kind.label();
        TreeSet<String> ids = new TreeSet<>();
        for (String id : typed) {
            List<String> matches = kind.spellings(id).stream()
                    .filter(one -> existing.contains(one) || deleted.contains(one))
                    .toList();
            if (matches.isEmpty()) {
                throw new UsageException(setting + ": no " + kind.label() + " has the id " + id);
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

    private static Set<String> remembered(Database db, IdKind kind, List<String> typed) {
        return Set.copyOf(Sql.of("""
                select id from (select id from ingest_gc.listed where kind = {kind}
                                union select {owner} from ingest_gc.owner) known
                where id in (select unnest({ids}))
                """)
                .with("kind", kind)
                .with("owner", kind == IdKind.NAMESPACE ? KNOWN_OWNER.NAMESPACE_ID : KNOWN_OWNER.ORGANIZATION_ID)
                .with("ids", kind.spellings(typed))
                .list(db.under(TransactionProfile.REPORT), String.class));
    }
}
