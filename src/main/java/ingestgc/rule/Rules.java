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
 * Which jobs are garbage. The scan, the lock, the DELETE, the dry run and {@code explain} are all made from the list in
 * {@link #all}. To add to it, see {@code docs/contributing.md}.
 *
 * @param selection with its ids resolved
 * @param now the database's time when the run began: a run has one cutoff
 * @param schema which tables of {@code ingest_gc} there are to read
 * @param watchedSince since when the watch has recorded the deletion of documents, if {@code grace-empty} is set
 * @param nowInSql the same time as {@code now}, in UTC
 */
public record Rules(
        Selection selection,
        Instant now,
        SchemaState schema,
        Optional<Instant> watchedSince,
        Field<LocalDateTime> nowInSql) {
    /** The time is written as text, so that no time zone of the JVM or the session touches it. */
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
     * The rules for a batch, whose text must be the same in every run, so it has the time in a variable. It leaves out
     * the lists, since the scan has checked the owners' ids and those cannot change.
     */
    public Rules forBatch(String nowVariable) {
        return new Rules(
                new Selection(selection.grace(), Scope.ALL),
                now,
                schema,
                watchedSince,
                field(nowVariable, LocalDateTime.class));
    }

    /** The same rules, once the schema has been created or upgraded. */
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
                        "the namespace and organization settings leave it out",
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

    /** All rules about the job j. */
    public Condition aboutJob() {
        return about(About.JOB);
    }

    /** All rules about its namespace n and organization o. */
    public Condition aboutOwners() {
        return about(About.OWNERS);
    }

    /** Two of the rules that are cheap to check. They spare work on jobs that the whole list would keep anyway. */
    public Condition finishedAndOld() {
        return finished().and(pastGrace());
    }

    /** No hold is on the job itself, and it has reached every minimum age. */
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

    /** The reasons of the rules that a job fails, as an array in which one may repeat. */
    public Sql reasons() {
        List<? extends Field<String>> failed = all().stream()
                .map(rule -> DSL.when(Sql.filterOnly(rule.deletableWhen()).not(), inline(rule.reason())))
                .toList();
        return Sql.of("array_remove(array[{reasons}], null)").with("reasons", DSL.list(failed));
    }

    public static Condition finished() {
        return JOB.STATUS.in(AtRest.FINISHED.stream().map(DSL::inline).toList());
    }

    /** The job has no documents, in any status. */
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
     * No document of the job was deleted within {@code grace-empty}. A note is in the triggers' table until a run moves
     * it to ours, so both are read.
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
        return condition(inline(watchedSince.get().isBefore(now.minus(grace))))
                .and(notEmptiedIn.apply("ingest_gc_watch.note"))
                .and(schema.tables().contains("noted") ? notEmptiedIn.apply("ingest_gc.noted") : noCondition());
    }

    /** This long before the run began, in UTC like Agentset's own times. */
    private Field<LocalDateTime> ago(Duration time) {
        return field("({0} - interval {1})", LocalDateTime.class, nowInSql, inline(time.toString()));
    }

    /** When Agentset deletes a namespace or an organization, it deletes the jobs and adjusts the counters itself. */
    private static Condition active(Field<String> status) {
        return status.eq(inline("ACTIVE"));
    }

    public static Condition ownersAreActive() {
        return active(NAMESPACE.STATUS).and(active(ORGANIZATION.STATUS));
    }
}
