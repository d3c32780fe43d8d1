package ingestgc.rule;

import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.hold.Holds.Target;
import ingestgc.host.HostTables;
import ingestgc.host.IdKind;
import ingestgc.input.UsageException;
import ingestgc.safety.SafetyChecks;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Finds the organizations, namespaces and jobs that the ids typed by an operator refer to. It searches Agentset's
 * tables, ingest-gc's records of deleted jobs, and the holds that operators have placed to prevent deletion.
 */
public record TargetResolver(Database db, Scope scope) {
    /**
     * The query that looks up organizations, namespaces and jobs by id. It searches Agentset's tables, the records of
     * deleted jobs, and the holds in {@code ingest_gc.hold}. Each result says whether the match is within
     * {@link #scope}.
     *
     * <p>A hold does not record which namespace or organization its target belongs to. An id found only among the holds
     * is therefore in scope only if the scope is unrestricted.
     */
    private static final String FIND = """
            with live (kind, id, namespace_id, organization_id) as (
                select 'organization', id collate "default", null collate "default", id collate "default"
                from public.organization where id = any({organizations})
                union all
                select 'namespace', id, id, "organizationId" from public.namespace where id = any({namespaces})
                union all
                select 'job', j.id, n.id, o.id from public.ingest_job j, {owners} where j.id = any({jobs})),
            known as (
                table live
                union
                select 'organization', organization_id, null, organization_id from ingest_gc.owner
                where organization_id = any({organizations})
                union
                select 'namespace', namespace_id, namespace_id, organization_id from ingest_gc.owner
                where namespace_id = any({namespaces})
                union
                select 'job', job_id collate "default", namespace_id collate "default", organization_id
                from ingest_gc.collected_job
                where job_id = any({jobs})
                union
                select 'job', job_id collate "default", namespace_id collate "default", organization_id
                from ingest_gc.event
                where job_id = any({jobs}))
            select kind, id, {inScope} as in_scope from known owner
            union all
            select kind, id, {unlimited} from ingest_gc.hold
            where (kind = 'organization' and id = any({organizations}))
                or (kind = 'namespace' and id = any({namespaces}))
               or (kind = 'job' and id = any({jobs}))
            """;

    private record Match(String kind, String id, boolean inScope) {
        Target target() {
            return new Target(kind, id);
        }
    }

    /**
     * Returns the organizations, namespaces and jobs that the ids in {@code typed} refer to. An id without a prefix
     * such as {@code ns_} can match any of the three kinds.
     *
     * @throws UsageException if any id is unknown or outside the scope
     */
    public List<Target> find(List<String> typed) {
        SafetyChecks.requireVisible(db, ORGANIZATION, NAMESPACE, JOB);
        List<Match> matches = search(typed);
        List<String> unknown =
                unmatched(typed, matches.stream().map(Match::target).toList());
        List<String> outside = unmatched(typed, inScope(matches));
        if (!unknown.isEmpty()) {
            throw new UsageException("no organization, namespace or job has the id " + String.join(", ", unknown));
        } else if (!outside.isEmpty()) {
            throw new UsageException("this command is limited to " + scope.describe() + ", which excludes "
                    + String.join(", ", outside));
        }
        return inScope(matches);
    }

    private static List<Target> inScope(List<Match> matches) {
        return matches.stream()
                .filter(Match::inScope)
                .map(Match::target)
                .distinct()
                .toList();
    }

    private List<Match> search(List<String> typed) {
        return Sql.of(FIND)
                .with("organizations", IdKind.ORGANIZATION.spellings(typed))
                .with("namespaces", IdKind.NAMESPACE.spellings(typed))
                .with("jobs", IdKind.JOB.spellings(typed))
                .with("owners", HostTables.bareOwnersOf("j.\"namespaceId\""))
                .with("inScope", scope.rowsOf(KNOWN_OWNER))
                .with("unlimited", scope.equals(Scope.ALL))
                .list(db.withProfile(REPORT), Match.class);
    }

    private static List<String> unmatched(List<String> typed, List<Target> found) {
        Set<Target> targets = Set.copyOf(found);
        return typed.stream()
                .filter(id -> Stream.of(IdKind.values())
                        .noneMatch(kind -> kind.spellings(id).stream()
                                .anyMatch(spelling -> targets.contains(new Target(kind.label(), spelling)))))
                .toList();
    }
}
