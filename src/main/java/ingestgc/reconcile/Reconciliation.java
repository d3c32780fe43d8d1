package ingestgc.reconcile;

import static ingestgc.db.TransactionProfile.REPORT;
import static ingestgc.host.HostTables.ORGANIZATION;
import static java.util.stream.Collectors.toMap;
import static org.jooq.impl.DSL.selectOne;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonInclude;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.AtRest;
import ingestgc.host.IdKind;
import ingestgc.lease.Lease;
import ingestgc.lease.LeaseLostException;
import ingestgc.rule.Scope;
import ingestgc.time.Deadline;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jooq.Field;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Compares Agentset's counters with their rows, and corrects them while Agentset goes on writing. */
public record Reconciliation(Database db, Scope scope, boolean documentIds) {

    private static final int PAGE = 20_000;

    /**
     * A counter that differs from its rows.
     *
     * @param obstacle why it is not fixed, or null if it can be
     * @param atRest false where the rows cannot tell what the counter should be
     * @param difference stays right through Agentset's later changes and its billing reset, where the count would not
     */
    public record Drift(
            IdKind kind,
            String id,
            String counter,
            BigDecimal stored,
            BigDecimal actual,

            @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            String obstacle,

            @JsonIgnore CounterKind what,
            @JsonIgnore BigDecimal difference,
            @JsonIgnore boolean atRest) {
        /**
         * The part of this drift that an earlier look saw too. An ingest changes by how much {@code totalDocuments} is
         * too high, but never adds to that, so the smaller excess of the two is safe to take off.
         */
        private Drift confirmedBy(@Nullable Drift earlier) {
            if (!atRest) {
                return this;
            } else if (earlier == null || !earlier.atRest) {
                return stillChanging();
            } else if (what == CounterKind.DOCUMENTS && difference.signum() < 0 && earlier.difference.signum() < 0) {
                return new Drift(
                        kind, id, counter, stored, actual, obstacle, what, difference.max(earlier.difference), true);
            }
            return difference.subtract(earlier.difference).abs().doubleValue() < 1e-5 ? this : stillChanging();
        }

        private Drift stillChanging() {
            return new Drift(kind, id, counter, stored, actual, "it was still changing", what, difference, false);
        }
    }

    /** Reads a page at a time, and locks nothing. */
    public Stream<Drift> find(CounterKind counter) {
        return KeysetPager.rows(PAGE, last -> page(counter, last));
    }

    /** The same, but a difference that changed between two looks counts as not at rest. */
    public Stream<Drift> findLasting(CounterKind counter, Deadline deadline) {
        return KeysetPager.rows(PAGE, last -> {
            List<Drift> first = page(counter, last);
            if (counter == CounterKind.JOBS || first.stream().allMatch(drift -> drift.obstacle() != null)) {
                return first;
            }
            deadline.sleep(AtRest.COUNTER_LAG);
            Map<List<Object>, Drift> earlier =
                    first.stream().collect(toMap(drift -> List.of(drift.kind(), drift.id()), drift -> drift));
            return page(counter, last).stream()
                    .map(drift -> drift.confirmedBy(earlier.get(List.of(drift.kind(), drift.id()))))
                    .toList();
        });
    }

    /** One statement, so the counters and the rows come from one snapshot. Less than a millionth is float noise. */
    private List<Drift> page(CounterKind counter, Optional<Drift> last) {
        String expected =
                counter == CounterKind.PAGES ? "o.\"totalPages\"::numeric - coalesce(total, 0)" : "coalesce(total, 0)";
        return Sql.of("""
                with counted as (
                    select n.id, o.id as organization, {namespaceCounter}::numeric as stored,
                           coalesce(actual, 0)::numeric as actual, {selected} as selected,
                           coalesce(teardown, work) as work, coalesce(teardown, deletion) as deletion
                    from public.namespace n join public.organization o on o.id = n."organizationId"
                    left join ({rows}) found on found.id = n.id, lateral (
                        select case when n.status <> 'ACTIVE' and not {alwaysAtRest}
                                    then 'namespace ' || n.id || ' is ' || n.status end) t (teardown)),
                compared as (
                    select 'namespace' as kind, id, {namespaceName} as counter, stored, actual, actual as expected,
                           case when {documents} and actual < stored then deletion else work end as obstacle
                    from counted where selected
                    union all
                    select 'organization', o.id, {organizationName}, {organizationCounter}::numeric,
                           greatest(0, expected), expected,
                           case when {alwaysAtRest} then null
                                when o.status <> 'ACTIVE' then 'the organization is ' || o.status
                                else coalesce(case when {documents} and expected < {organizationCounter} then deletion
                                                   else work end, left_out) end
                    from public.organization o left join (
                        select organization, sum(actual) as total, bool_or(selected) as selected,
                               min(work) as work, min(deletion) as deletion,
                               min('namespace ' || id || ' differs too, and the lists leave it out')
                                   filter (where not selected and abs(stored - actual) >= 1e-6) as left_out
                        from counted group by 1) own on own.organization = o.id,
                            lateral (select {expected} as expected) expected
                    where {organization} and ({everyNamespace} or selected))
                select kind, id, counter, {what} as what, obstacle is null as at_rest, expected - stored as difference,
                       coalesce(obstacle, case when counter = 'deletedPages' and actual < stored
                                               then 'the customer was promised these pages, so they are never lowered'
                                                   end) as obstacle,
                       trim_scale(round(stored, 6)) as stored, trim_scale(round(actual, 6)) as actual
                from compared where abs(stored - actual) > 1e-6 + abs(actual) * 1e-11 and (kind, id) > ({kind}, {id})
                order by kind, id limit {page}
                """)
                .with("kind", last.map(drift -> drift.kind().label()).orElse(""))
                .with("id", last.map(Drift::id).orElse(""))
                .with("page", PAGE)
                .with("rows", counter.rows(documentIds))
                .with("what", counter)
                .with("documents", counter == CounterKind.DOCUMENTS)
                .with("alwaysAtRest", counter == CounterKind.JOBS)
                .with("namespaceCounter", counter.column(IdKind.NAMESPACE))
                .with("namespaceName", counter.column(IdKind.NAMESPACE).getName())
                .with("organizationCounter", counter.column(IdKind.ORGANIZATION))
                .with("organizationName", counter.column(IdKind.ORGANIZATION).getName())
                .with("expected", Sql.of(expected))
                .with("selected", scope.owners())
                .with("organization", scope.organization())
                .with("everyNamespace", scope.namespaces().isEmpty())
                .list(db.under(REPORT), Drift.class);
    }

    /**
     * Adds the difference to the counter, and holds no other row of Agentset's while it waits for this one. The caller
     * has held the lease since before it compared, so no second fix can add the same difference. Returns false if the
     * server rejected the change.
     */
    public boolean fix(Drift drift, CommitResolver commits) {
        UUID holder = commits.run();
        Field<?> column = drift.what().column(drift.kind());
        Sql add = Sql.of("update {table} set {column} = greatest({column} + {difference}, {least}) where id = {id}")
                .with("table", drift.kind().table())
                .with("column", column.getUnqualifiedName())
                .with("difference", drift.difference())
                .with("least", Sql.of(column.equals(ORGANIZATION.DELETED_PAGES) ? "0" : "null"))
                .with("id", drift.id());
        Sql fence = Sql.of("set constraints all immediate").then(selectOne().where(Lease.fence(holder)));
        Function<UUID, Boolean> attempt = id -> db.pool().transaction(TransactionProfile.BATCH, tx -> {
            if (fence.run(tx) == 0) {
                throw new LeaseLostException();
            }
            // COMMIT travels with the change, so Agentset never waits for our network or our JVM.
            CommitResolver.recordCommit(id, holder)
                    .then(add)
                    .then(Sql.of("commit"))
                    .run(tx.asOneMessage("correct a counter"));
            return true;
        });
        try {
            return commits.once(attempt, recorded -> true);
        } catch (DatabaseException e) {
            if (!e.isStatementFailure()) {
                throw e;
            }
            LoggerFactory.getLogger(Reconciliation.class)
                    .error(
                            "{} of {} {} was not fixed: {}",
                            drift.counter(),
                            drift.kind().label(),
                            drift.id(),
                            e.getMessage());
            return false;
        }
    }
}
