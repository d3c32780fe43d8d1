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
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;

/**
 * Which jobs are garbage. The scan, the lock, the DELETE, the dry run and {@code explain} are all made from
 * the list in {@link #all}. To add to it, see {@code docs/contributing.md}.
 *
 * @param selection with its ids resolved
 * @param now the database's time when the run began: a run has one cutoff
 * @param schema which tables of {@code ingest_gc} there are to read
 * @param watchedSince since when the watch has recorded the deletion of documents, if {@code grace-empty} is set
 */
public record Rules(Selection selection, Instant now, SchemaState schema, Optional<Instant> watchedSince) {

    /** The same rules, once the schema has been created or upgraded. */
    public Rules withSchema(SchemaState migrated) {
        return new Rules(selection, now, migrated, watchedSince);
    }

    public List<Rule> all() {
        HoldConditions holds = HoldConditions.in(schema);
        String held = "there is a hold on it, its namespace or its organization";
        return List.of(
                new Rule(
                        "status",
                        "it is not COMPLETED, FAILED or CANCELLED",
                        About.STATUS_AGE_OR_NAMESPACE,
                        finished()),
                new Rule("documents", "it has documents", About.DOCUMENTS, empty()),
                new Rule("grace", "it was updated too recently", About.STATUS_AGE_OR_NAMESPACE, pastGrace()),
                new Rule(
                        "grace-empty",
                        "its last document may have been deleted too recently",
                        About.OUR_TABLES,
                        pastEmptyGrace()),
                new Rule("namespace", "its namespace is not ACTIVE", About.OWNERS, active(NAMESPACE.STATUS)),
                new Rule("organization", "its organization is not ACTIVE", About.OWNERS, active(ORGANIZATION.STATUS)),
                new Rule(
                        "excluded",
                        "the namespace and organization settings leave it out",
                        About.OWNER_IDS,
                        selection.scope().owners()),
                new Rule(
                        "hold",
                        held,
                        About.OUR_TABLES,
                        holds.job("j.id").or(holds.tooYoung()).not()),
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
        return about(About.STATUS_AGE_OR_NAMESPACE, About.OTHER_JOB_COLUMNS, About.DOCUMENTS, About.OUR_TABLES);
    }

    /** All rules about its namespace n and organization o. */
    public Condition aboutOwners() {
        return about(About.OWNERS, About.OWNER_IDS);
    }

    /** The rules about these subjects, as one condition. */
    public Condition about(About... subjects) {
        return Sql.filterOnly(DSL.and(all().stream()
                .filter(rule -> List.of(subjects).contains(rule.about()))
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
                .when(inline("FAILED"), cutoff(grace.failed()))
                .when(inline("CANCELLED"), cutoff(grace.cancelled()))
                .otherwise(cutoff(grace.completed())));
    }

    /**
     * No document of the job was deleted within {@code grace-empty}. A note is in the triggers' table until a run moves
     * it to ours, so both are read.
     */
    private Condition pastEmptyGrace() {
        if (watchedSince.isEmpty()) {
            return trueCondition();
        }
        Instant cutoff = now.minus(selection.grace().afterEmptied().orElseThrow());
        Function<String, Condition> notEmptiedIn = notes -> condition(
                "not exists (select from " + notes + " where job_id = j.id and emptied_at >= timestamptz {0} offset 0)",
                inline(cutoff.toString()));
        return condition(inline(watchedSince.get().isBefore(cutoff)))
                .and(notEmptiedIn.apply("ingest_gc_watch.note"))
                .and(schema.tables().contains("noted") ? notEmptiedIn.apply("ingest_gc.noted") : noCondition());
    }

    /** Written as text, so that no time zone of the JVM or the session touches it. */
    private Field<LocalDateTime> cutoff(Duration grace) {
        LocalDateTime utc = LocalDateTime.ofInstant(now.minus(grace), ZoneOffset.UTC);
        return field(
                "timestamp {0}",
                JOB.UPDATED_AT.getDataType(), inline(DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(utc)));
    }

    /** When Agentset deletes a namespace or an organization, it deletes the jobs and adjusts the counters itself. */
    private static Condition active(Field<String> status) {
        return status.eq(inline("ACTIVE"));
    }

    public static Condition ownersAreActive() {
        return active(NAMESPACE.STATUS).and(active(ORGANIZATION.STATUS));
    }
}
