package ingestgc.rule;

import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static java.util.stream.Collectors.joining;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.Sql;
import ingestgc.host.IdKind;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.Table;

/**
 * The namespaces and organizations that a command includes or excludes. An empty list imposes no restriction, and an
 * exclusion takes precedence over an inclusion.
 */
public record Scope(
        List<String> namespaces,
        List<String> organizations,
        List<String> excludedNamespaces,
        List<String> excludedOrganizations) {
    public static final Scope ALL = new Scope(List.of(), List.of(), List.of(), List.of());

    /**
     * Returns a scope that includes only the namespaces or organizations with the given ids. If {@code kind} is
     * {@link IdKind#JOB}, the scope is unrestricted.
     */
    public static Scope only(IdKind kind, List<String> ids) {
        return new Scope(
                kind == IdKind.NAMESPACE ? ids : List.of(),
                kind == IdKind.ORGANIZATION ? ids : List.of(),
                List.of(),
                List.of());
    }

    /**
     * Returns the namespace ids or the organization ids, depending on {@code kind}, that this scope includes or
     * excludes.
     */
    List<String> ids(IdKind kind) {
        return kind == IdKind.NAMESPACE
                ? Stream.concat(namespaces.stream(), excludedNamespaces.stream())
                        .toList()
                : Stream.concat(organizations.stream(), excludedOrganizations.stream())
                        .toList();
    }

    /** Returns a readable description of this scope's restrictions, or an empty string if there are none. */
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
        String rest = ids.size() > 5 ? " and " + (ids.size() - 5) + " more" : "";
        return ids.isEmpty() ? "" : ids.stream().limit(5).collect(joining(", ", what, rest));
    }

    /**
     * Returns a copy of this scope that contains each namespace and organization id both as typed and without a prefix
     * such as {@code ns_}. The copy can be matched against stored ids without first asking the database which form
     * exists.
     */
    public Scope inEverySpelling() {
        return new Scope(
                IdKind.NAMESPACE.spellings(namespaces),
                IdKind.ORGANIZATION.spellings(organizations),
                IdKind.NAMESPACE.spellings(excludedNamespaces),
                IdKind.ORGANIZATION.spellings(excludedOrganizations));
    }

    public Scope withoutExclusions() {
        return new Scope(namespaces, organizations, List.of(), List.of());
    }

    /**
     * Returns an SQL condition that is true if the namespace (alias {@code n}) and its organization (alias {@code o})
     * are in this scope.
     */
    public Condition owners() {
        return organization().and(allows(NAMESPACE.ID, namespaces, excludedNamespaces));
    }

    public Condition organization() {
        return allows(ORGANIZATION.ID, organizations, excludedOrganizations);
    }

    /**
     * Returns an SQL condition that is true for the rows of {@code table} that are in this scope. The table must have
     * the columns {@code namespace_id} and {@code organization_id}.
     */
    public Condition rowsOf(Table<?> table) {
        Function<String, Field<String>> column = name -> Objects.requireNonNull(table.field(name, String.class));
        return allows(column.apply("namespace_id"), namespaces, excludedNamespaces)
                .and(allows(column.apply("organization_id"), organizations, excludedOrganizations));
    }

    private static Condition allows(Field<String> id, List<String> only, List<String> except) {
        return (only.isEmpty() ? trueCondition() : isIn(id, only))
                .and(except.isEmpty() ? noCondition() : isIn(id, except).not());
    }

    static Condition isIn(Field<String> id, List<String> ids) {
        return Sql.of("({id} in (select unnest({ids}))) is true")
                .with("id", id)
                .with("ids", ids)
                .asCondition();
    }
}
