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

/**
 * Compares the counters on Agentset's namespaces and organizations with the rows that they count, and corrects the
 * counters that differ. Both operations are safe while Agentset is writing to the database.
 *
 * @param canReadDocumentIds whether the database role may read document ids
 */
public record Reconciliation(Database db, Scope scope, boolean canReadDocumentIds) {

    private static final int PAGE = 20_000;

    /**
     * A counter whose stored value does not match the actual count.
     *
     * @param obstacle the reason why the counter cannot be corrected, or null if it can be
     * @param difference the amount to add to the counter to correct it. Agentset may change or reset the counter before
     *     the correction is made. Storing {@code actual} would overwrite that change, but adding the difference
     *     preserves it.
     * @param atRest whether the counter's correct value is certain. It is uncertain, for example, while Agentset is
     *     still processing a job or document (see {@link AtRest})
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
         * Checks whether a counter's error has persisted since an {@code earlier} reading. If so, returns the error to
         * correct. If the error is new or still changing, the result has {@code atRest} set to false, and the counter
         * is not corrected.
         */
        private Drift confirmedBy(@Nullable Drift earlier) {
            if (!atRest) {
                return this;
            } else if (earlier == null || !earlier.atRest) {
                return stillChanging();
            } else if (what == CounterKind.DOCUMENTS && difference.signum() < 0 && earlier.difference.signum() < 0) {
                // The document counter was too high in both readings, so the two errors need not be equal. An ingest
                // adds documents before it raises the counter, which can only make the error look smaller. It is
                // therefore safe to lower the counter by the smaller error.
                return new Drift(
                        kind, id, counter, stored, actual, obstacle, what, difference.max(earlier.difference), true);
            }
            return difference.subtract(earlier.difference).abs().doubleValue() < 1e-5 ? this : stillChanging();
        }

        private Drift stillChanging() {
            return new Drift(
                    kind, id, counter, stored, actual, "the difference was still changing", what, difference, false);
        }
    }

    /**
     * Returns the counters of the given kind that differ from the rows that they count. The stream reads one page at a
     * time, and locks no rows.
     */
    public Stream<Drift> find(CounterKind counter) {
        return KeysetPager.rows(PAGE, last -> page(counter, last));
    }

    /**
     * Returns the counters that have wrong values, and checks whether each error persists.
     *
     * <p>An error can be temporary, because Agentset updates its document and page counters shortly after it changes
     * the documents. This method therefore reads those counters twice, {@link AtRest#COUNTER_LAG} apart. If the second
     * reading does not confirm an error, the result has {@code atRest} set to false, and the counter is not corrected.
     */
    public Stream<Drift> findLasting(CounterKind counter, Deadline deadline) {
        return KeysetPager.rows(PAGE, last -> {
            List<Drift> first = page(counter, last);
            // Skip the second reading for job counters, which never lag, or if no counter can be corrected anyway.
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

    /**
     * Returns the next page of counters that differ from the rows that they count, starting after {@code last}. A
     * single statement reads both the counters and the rows, so that they come from the same snapshot. Differences of
     * up to about one millionth are ignored as floating-point error.
     */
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
                               min('namespace ' || id || ' also differs, but is not selected')
                                   filter (where not selected and abs(stored - actual) >= 1e-6) as left_out
                        from counted group by 1) own on own.organization = o.id,
                            lateral (select {expected} as expected) expected
                    where {organization} and ({everyNamespace} or selected))
                select kind, id, counter, {what} as what, obstacle is null as at_rest, expected - stored as difference,
                       coalesce(obstacle, case when counter = 'deletedPages' and actual < stored
                                               then 'never lowered, because the customer was promised these pages'
                                                   end) as obstacle,
                       trim_scale(round(stored, 6)) as stored, trim_scale(round(actual, 6)) as actual
                from compared where abs(stored - actual) > 1e-6 + abs(actual) * 1e-11 and (kind, id) > ({kind}, {id})
                order by kind, id limit {page}
                """)
                .with("kind", last.map(drift -> drift.kind().label()).orElse(""))
                .with("id", last.map(Drift::id).orElse(""))
                .with("page", PAGE)
                .with("rows", counter.rows(canReadDocumentIds))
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
                .list(db.withProfile(REPORT), Drift.class);
    }

    /**
     * Corrects a counter by adding the difference in {@code drift} to it. The counter's row is the only row of
     * Agentset's tables that the transaction locks, which avoids deadlocks with Agentset.
     *
     * <p>The caller must acquire the {@link Lease}, a lock that only one process can have, before it finds
     * {@code drift}, and keep the lease until this method returns. Otherwise two processes could both add the same
     * difference.
     *
     * @return true if the counter was corrected, or false if the server rejected the update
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
            // Send the UPDATE and the COMMIT in one message, so that the counter's row is never left locked while the
            // server waits for this process or the network.
            CommitResolver.recordCommit(id, holder)
                    .then(add)
                    .then(Sql.of("commit"))
                    .run(tx.asOneMessage("correct a counter"));
            return true;
        });
        try {
            return commits.applyOnce(attempt, recorded -> true);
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
