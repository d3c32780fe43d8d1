package ingestgc.rule;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.Tables.LISTED;
import static ingestgc.db.TransactionProfile.REPORT;
import static org.jooq.impl.DSL.select;

import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.host.IdKind;
import ingestgc.input.UsageException;
import ingestgc.schema.SchemaState;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jooq.Field;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Validates the ids in the settings that include or exclude namespaces and organizations. An unknown id is refused,
 * because a mistyped exclusion would let a run delete the jobs that it was meant to protect. An id that once existed is
 * remembered and stays valid, so that runs do not start to fail when a customer named in their settings is deleted.
 */
public record ListedIds(Database db) {
    private static final Logger LOG = LoggerFactory.getLogger(ListedIds.class);

    /**
     * The minimum time for which ingest-gc remembers a namespace or organization id that a setting such as
     * {@code exclude-organization} has named. An unknown id in a setting is normally refused as a typing mistake. A
     * remembered id is still accepted after Agentset has deleted the namespace or organization.
     *
     * <p>The {@code history} setting normally decides how long ids are remembered. Without this minimum, one run with a
     * short {@code history} could erase ids that other runs still need.
     */
    private static final Duration SHORTEST_RETENTION = Duration.ofDays(30);

    /**
     * Converts the namespace and organization ids in {@code typed} from the form that the operator entered, which may
     * have a prefix such as {@code ns_}, to the form stored in the database. Each list of ids in the result is sorted.
     *
     * @throws UsageException if any id is unknown; the message names every unknown id
     */
    public Scope resolve(Scope typed) {
        List<String> problems = new ArrayList<>();
        Scope resolved = new Scope(
                resolve(IdKind.NAMESPACE, typed.namespaces(), false, problems),
                resolve(IdKind.ORGANIZATION, typed.organizations(), false, problems),
                resolve(IdKind.NAMESPACE, typed.excludedNamespaces(), true, problems),
                resolve(IdKind.ORGANIZATION, typed.excludedOrganizations(), true, problems));
        if (!problems.isEmpty()) {
            throw new UsageException(String.join("; ", problems));
        }
        return resolved;
    }

    /** Returns whether a namespace or organization with the id {@code typed} exists, or is known to have existed. */
    public boolean isKnown(IdKind kind, String typed) {
        return !kind.existing(db, List.of(typed)).isEmpty()
                || !remembered(kind, List.of(typed)).isEmpty();
    }

    private List<String> resolve(IdKind kind, List<String> typed, boolean excluding, List<String> problems) {
        Set<String> existing = kind.existing(db, typed);
        List<String> absent = typed.stream()
                .filter(id -> Collections.disjoint(kind.spellings(id), existing))
                .toList();
        Set<String> deleted = absent.isEmpty() ? Set.of() : remembered(kind, absent);
        String setting = (excluding ? "exclude-" : "") + kind.label();
        TreeSet<String> ids = new TreeSet<>();
        Set<String> unknown = new LinkedHashSet<>();
        for (String id : typed) {
            List<String> matches = kind.spellings(id).stream()
                    .filter(one -> existing.contains(one) || deleted.contains(one))
                    .toList();
            if (matches.isEmpty()) {
                unknown.add(id);
                continue;
            }
            // If the id exists both with and without its prefix, an exclusion covers both forms, but an inclusion
            // covers only the form that was typed.
            ids.addAll(excluding ? matches : matches.subList(0, 1));
        }
        if (!unknown.isEmpty()) {
            problems.add(setting + ": no " + kind.label() + " has the id " + String.join(" or ", unknown));
        } else if (!absent.isEmpty()) {
            String others = absent.size() > 1 ? " (and " + (absent.size() - 1) + " more of the listed ids)" : "";
            LOG.warn("{}: {} no longer exists{}", setting, absent.get(0), others);
        }
        return List.copyOf(ids);
    }

    /**
     * Returns those of the given namespace or organization ids that ingest-gc has seen before. An id has been seen if
     * an earlier run included it, excluded it or deleted its jobs. The ids are returned as the database spells them.
     *
     * @param typed the ids as the operator entered them. An id with a prefix such as {@code ns_} is looked up both with
     *     and without the prefix.
     */
    private Set<String> remembered(IdKind kind, List<String> typed) {
        List<String> ids = kind.spellings(typed);
        Field<String> owner = kind == IdKind.NAMESPACE ? KNOWN_OWNER.NAMESPACE_ID : KNOWN_OWNER.ORGANIZATION_ID;
        return Set.copyOf(Sql.of(select(LISTED.ID)
                        .from(LISTED)
                        .where(LISTED.KIND.eq(kind.label()), Scope.isIn(LISTED.ID, ids))
                        .union(select(owner).from(KNOWN_OWNER).where(Scope.isIn(owner, ids))))
                .list(SchemaState.of(db).tableOrEmpty(db, "listed").withProfile(REPORT), String.class));
    }

    /**
     * Saves the namespace and organization ids of {@code scope} in {@code ingest_gc.listed}. A run refuses settings
     * that name an unknown id. A saved id stays known even after its namespace or organization is deleted.
     *
     * <p>The table also records when a run last named each id. To reduce writes, that time is updated at most once a
     * day.
     *
     * @param scope a scope returned by {@link #resolve(Scope)}
     */
    public void remember(Scope scope) {
        Sql insert = Sql.of("""
                insert into ingest_gc.listed (kind, id) select {kind}, id from unnest({ids}) id group by id
                on conflict (kind, id) do update set seen_at = now() where listed.seen_at < now() - interval '1 day'
                """);
        for (IdKind kind : List.of(IdKind.NAMESPACE, IdKind.ORGANIZATION)) {
            Chunks.each(
                    scope.ids(kind).stream(),
                    10_000,
                    ids -> insert.with("kind", kind).with("ids", ids).run(db));
        }
    }

    /**
     * Returns a statement that deletes expired ids from {@code ingest_gc.listed}. That table remembers the namespace
     * and organization ids that runs have included or excluded (see {@link #remember}).
     *
     * @param typed the ids in the stored settings, as the operator entered them. These ids never expire.
     * @param history how long to keep an id after a run last named it. A value below {@link #SHORTEST_RETENTION} is
     *     raised to that minimum.
     */
    public static Sql prune(Scope typed, Duration history) {
        List<String> stillListed = Stream.of(IdKind.NAMESPACE, IdKind.ORGANIZATION)
                .flatMap(kind -> kind.spellings(typed.ids(kind)).stream())
                .toList();
        return AdaptiveSteps.deleting(
                LISTED,
                LISTED.SEEN_AT
                        .lt(ServerTime.ago(Durations.max(SHORTEST_RETENTION, history)))
                        .andNot(Scope.isIn(LISTED.ID, stillListed)));
    }
}
