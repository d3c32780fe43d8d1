package ingestgc.rule;

import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.noCondition;
import static org.jooq.impl.DSL.trueCondition;

import ingestgc.db.Sql;
import ingestgc.hold.HoldConditions;
import ingestgc.host.AtRest;
import ingestgc.rule.Rule.About;
import ingestgc.schema.SchemaState;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;

/**
 * The rules that decide whether a job may be deleted. They are listed once, in {@link #all}. Scans, deletions, dry runs
 * and {@code explain} all use that list. To add a rule, see {@code docs/contributing.md}.
 *
 * @param selection the grace periods, and the namespaces and organizations to include or exclude. The ids must have
 *     been normalised by {@link ListedIds#resolve(Scope)}.
 * @param now the database's time when the run began. All cutoff times are computed from this time.
 * @param schema the state of the {@code ingest_gc} schema, which determines the tables that can be read
 * @param watchedSince the time when the triggers of {@code sql/watch.sql} began to record document deletions without a
 *     gap. The {@code grace-empty} setting needs this record to keep a job for a period after its last document is
 *     deleted. Empty if {@code grace-empty} is not set.
 * @param nowInSql an SQL expression for {@code now}, as a timestamp in UTC
 */
public record Rules(
        Selection selection,
        Instant now,
        SchemaState schema,
        Optional<Instant> watchedSince,
        Field<LocalDateTime> nowInSql) {
    /**
     * Creates the deletion rules for a run that began at {@code now}. Grace periods are measured back from that time.
     * The SQL contains the time as a UTC literal, so the time zones of the JVM and the database session have no effect.
     */
    public Rules(Selection selection, Instant now, SchemaState schema, Optional<Instant> watchedSince) {
        this(
                selection,
                now,
                schema,
                watchedSince,
                field(
                        "timestamp {0}",
                        LocalDateTime.class, inline(now.toString().replace("Z", ""))));
    }

    /**
     * Returns a copy of these rules for the PL/pgSQL block that deletes a batch of jobs. PostgreSQL keeps separate
     * statistics for each distinct block, so the block's text must not vary from run to run. The copy differs in two
     * ways:
     *
     * <ul>
     *   <li>It reads the run's start time from the PL/pgSQL variable named {@code nowVariable}.
     *   <li>It omits the lists of included and excluded namespaces and organizations. The scan has already applied
     *       those lists, and a job never moves to another namespace or organization.
     * </ul>
     */
    public Rules forBatch(String nowVariable) {
        return new Rules(
                new Selection(selection.grace(), Scope.ALL),
                now,
                schema,
                watchedSince,
                field(nowVariable, LocalDateTime.class));
    }

    /** Returns a copy of these rules for use after the {@code ingest_gc} schema has been created or upgraded. */
    public Rules withSchema(SchemaState migrated) {
        return new Rules(selection, now, migrated, watchedSince);
    }

    public List<Rule> all() {
        HoldConditions holds = HoldConditions.in(schema);
        String held = "it is on hold";
        return List.of(
                new Rule("status", "it is not COMPLETED, FAILED or CANCELLED", About.JOB, finished()),
                new Rule("documents", "it has documents", About.JOB, empty()),
                new Rule("grace", "it was updated too recently", About.JOB, pastGrace()),
                new Rule(
                        "grace-empty",
                        "its last document may have been deleted too recently",
                        About.JOB,
                        pastEmptyGrace()),
                new Rule("namespace", "its namespace is not ACTIVE", About.OWNERS, active(NAMESPACE.STATUS)),
                new Rule("organization", "its organization is not ACTIVE", About.OWNERS, active(ORGANIZATION.STATUS)),
                new Rule(
                        "excluded",
                        "the namespace and organization settings exclude it",
                        About.OWNERS,
                        selection.scope().owners()),
                new Rule("hold", held, About.JOB, notHeld()),
                new Rule("hold", held, About.OWNERS, holds.owner("n.id", "o.id").not()));
    }

    public String description(String reason) {
        return all().stream()
                .filter(rule -> rule.reason().equals(reason))
                .findFirst()
                .orElseThrow()
                .description();
    }

    /**
     * Returns an SQL condition that is true if the job (alias {@code j}) meets the job-level rules for deletion. For
     * example, the job must be finished and have no documents. {@link #aboutOwners} covers the remaining rules, which
     * concern the namespace and organization.
     */
    public Condition aboutJob() {
        return about(About.JOB);
    }

    /**
     * Returns an SQL condition that combines all rules about a job's namespace (alias {@code n}) and organization
     * (alias {@code o}).
     */
    public Condition aboutOwners() {
        return about(About.OWNERS);
    }

    /**
     * Returns an SQL condition that is true if the job is finished and past its grace period. These two rules are cheap
     * to check, so they are used as a first filter before more expensive work.
     */
    public Condition finishedAndOld() {
        return finished().and(pastGrace());
    }

    /**
     * Returns an SQL condition that is false if a hold protects the job. Operators place holds to prevent deletion.
     * This condition considers two kinds of hold:
     *
     * <ul>
     *   <li>An ordinary hold on the job. It protects the job at any age.
     *   <li>A hold with a minimum age, on the job, its namespace or its organization. It protects the job until the job
     *       reaches that age.
     * </ul>
     *
     * <p>Ordinary holds on a namespace or organization are checked by {@link #aboutOwners}.
     */
    public Condition notHeld() {
        HoldConditions holds = HoldConditions.in(schema);
        return holds.job("j.id").or(holds.tooYoung()).not();
    }

    private Condition about(About subject) {
        return Sql.filterOnly(DSL.and(all().stream()
                .filter(rule -> rule.about() == subject)
                .map(Rule::deletableWhen)
                .toList()));
    }

    /**
     * Returns an SQL expression for an array of the reasons why a job may not be deleted. The array has the reason code
     * of each rule that the job fails, so a code that two rules share may appear twice.
     */
    public Sql reasons() {
        List<? extends Field<String>> failed = all().stream()
                .map(rule -> DSL.when(Sql.filterOnly(rule.deletableWhen()).not(), inline(rule.reason())))
                .toList();
        return Sql.of("array_remove(array[{reasons}], null)").with("reasons", DSL.list(failed));
    }

    public static Condition finished() {
        return JOB.STATUS.in(AtRest.FINISHED.stream().map(DSL::inline).toList());
    }

    /**
     * Returns an SQL condition that is true if the job has no documents. Documents count regardless of their status.
     */
    public static Condition empty() {
        return condition("not exists (select from public.document d where d.\"ingestJobId\" = j.id offset 0)");
    }

    private Condition pastGrace() {
        Grace grace = selection.grace();
        return JOB.UPDATED_AT.lt(DSL.choose(JOB.STATUS)
                .when(inline("FAILED"), ago(grace.failed()))
                .when(inline("CANCELLED"), ago(grace.cancelled()))
                .otherwise(ago(grace.completed())));
    }

    /**
     * Returns an SQL condition that is true if the job has not lost a document recently. The {@code grace-empty}
     * setting specifies how long to keep a job after its last document is deleted. Without that setting, the condition
     * is always true.
     */
    private Condition pastEmptyGrace() {
        if (watchedSince.isEmpty()) {
            return trueCondition();
        }
        Duration grace = selection.grace().afterEmptied().orElseThrow();
        Function<String, Condition> notEmptiedIn = notes -> condition(
                "not exists (select from " + notes
                        + " where job_id = j.id and emptied_at >= {0} at time zone 'UTC' offset 0)",
                ago(grace));
        // The record of a deleted document can be in either of two tables. A trigger writes it to ingest_gc_watch.note,
        // and a run later moves it to the job queue, ingest_gc.noted.
        return condition(inline(watchedSince.get().isBefore(now.minus(grace))))
                .and(notEmptiedIn.apply("ingest_gc_watch.note"))
                .and(schema.tables().contains("noted") ? notEmptiedIn.apply("ingest_gc.noted") : noCondition());
    }

    /**
     * Returns an SQL expression for the start of the run minus {@code time}. The result is in UTC, like Agentset's
     * timestamps.
     */
    private Field<LocalDateTime> ago(Duration time) {
        return field("({0} - interval {1})", LocalDateTime.class, nowInSql, inline(time.toString()));
    }

    /**
     * Returns an SQL condition that is true if a namespace's or organization's {@code status} is ACTIVE. Jobs are
     * deleted only if it is, because when Agentset deletes a namespace or organization, it deletes the jobs and adjusts
     * the job counters itself.
     */
    private static Condition active(Field<String> status) {
        return status.eq(inline("ACTIVE"));
    }

    public static Condition ownersAreActive() {
        return active(NAMESPACE.STATUS).and(active(ORGANIZATION.STATUS));
    }
}
