package ingestgc.rule;

import static ingestgc.host.Host.DOCUMENT;
import static ingestgc.host.Host.DOCUMENT_JOB;
import static ingestgc.host.Host.JOB_ID;
import static ingestgc.host.Host.JOB_STATUS;
import static ingestgc.host.Host.JOB_UPDATED;
import static ingestgc.host.Host.NAMESPACE_ID;
import static ingestgc.host.Host.NAMESPACE_STATUS;
import static ingestgc.host.Host.ORGANIZATION_ID;
import static ingestgc.host.Host.ORGANIZATION_STATUS;
import static ingestgc.host.Host.literals;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.Database;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.SQL;
import org.jooq.impl.DSL;

/**
 * The rule for which jobs are garbage, over job j, its namespace n and its organization o. The scan, the lock, the
 * DELETE, the dry run and {@code explain} all draw on it.
 *
 * @param selection with its ids resolved
 * @param now the database's time when the run began: a run has one cutoff
 */
public record Eligibility(Selection selection, Instant now) {

    /** The rule as of now, for a selection as it was typed. */
    public static Eligibility resolve(Selection typed, Database db) {
        return new Eligibility(typed.resolve(db), db.now());
    }

    /** Each part of the rule, under the reason that {@code explain} gives when a job fails it. */
    public Map<String, Condition> parts() {
        Map<String, Condition> parts = new LinkedHashMap<>();
        parts.put("status", finished());
        parts.put("documents", empty());
        parts.put("grace", old());
        parts.put("namespace", active(NAMESPACE_STATUS));
        parts.put("organization", active(ORGANIZATION_STATUS));
        parts.put("excluded", selected());
        return parts;
    }

    /** What the job's own row must say. "Is true" keeps the planner on the primary key and off the status index. */
    public Condition job() {
        return condition("({0}) is true", finished().and(old()));
    }

    /** What its namespace and organization must say. A teardown owns its jobs. */
    public Condition owners() {
        return DSL.and(active(NAMESPACE_STATUS), active(ORGANIZATION_STATUS), selected());
    }

    /** No document, in any status. "Offset 0" makes that one index probe for each job, whatever the statistics. */
    public Condition empty() {
        return condition("not exists ({0} offset 0)", documents(trueCondition()));
    }

    /** The same, as a join with a range of documents that is known to hold all of the job's. */
    public Condition emptyWithin(Condition range) {
        return condition("not exists ({0})", documents(range));
    }

    public Condition selected() {
        return organizationSelected().and(listed(NAMESPACE_ID, selection.namespaces(), selection.excludedNamespaces()));
    }

    public Condition organizationSelected() {
        return listed(ORGANIZATION_ID, selection.organizations(), selection.excludedOrganizations());
    }

    private static SQL documents(Condition range) {
        return DSL.sql(
                "select from {0} where {1}", DOCUMENT, DOCUMENT_JOB.eq(JOB_ID).and(range));
    }

    private Condition finished() {
        return JOB_STATUS.in(
                selection.grace().byStatus().keySet().stream().map(DSL::inline).toList());
    }

    private Condition old() {
        Grace grace = selection.grace();
        return condition(
                "{0} < case {1} when 'FAILED' then {2} when 'CANCELLED' then {3} else {4} end",
                JOB_UPDATED, JOB_STATUS, cutoff(grace.failed()), cutoff(grace.cancelled()), cutoff(grace.completed()));
    }

    /** Written as text, so that no time zone of the JVM or the session touches it. */
    private Field<?> cutoff(Duration grace) {
        LocalDateTime utc = LocalDateTime.ofInstant(now.minus(grace), ZoneOffset.UTC);
        return DSL.field("timestamp {0}", inline(DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(utc)));
    }

    private static Condition active(Field<String> status) {
        return condition("({0}) is true", status.eq(inline("ACTIVE")));
    }

    private static Condition listed(Field<String> id, List<String> only, List<String> except) {
        return (only.isEmpty() ? trueCondition() : id.in(literals(only)))
                .and(except.isEmpty() ? trueCondition() : id.notIn(literals(except)));
    }
}
