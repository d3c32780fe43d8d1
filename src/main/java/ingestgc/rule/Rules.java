package ingestgc.rule;

import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static org.jooq.impl.DSL.condition;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.inline;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.HostTables.OwnerTable;
import ingestgc.rule.Rule.About;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.impl.DSL;

/**
 * Which jobs are garbage. The scan, the lock, the DELETE, the dry run and {@code explain} are all made from
 * {@link #all}, so a new reason to keep a job is one more entry there.
 *
 * @param selection with its ids resolved
 * @param now the database's time when the run began: a run has one cutoff
 */
public record Rules(Selection selection, Instant now) {
    /** The rules as of now, for a selection as it was typed. */
    public static Rules resolve(Selection typed, Database db) {
        return new Rules(typed.resolve(db), db.now());
    }

    public List<Rule> all() {
        return List.of(
                new Rule("status", "it is not COMPLETED, FAILED or CANCELLED", About.ROW, finished()),
                new Rule("documents", "it has documents", About.REFERRERS, empty()),
                new Rule("grace", "it was updated too recently", About.ROW, old()),
                new Rule("namespace", "its namespace is not ACTIVE", About.OWNERS, active(NAMESPACE)),
                new Rule("organization", "its organization is not ACTIVE", About.OWNERS, active(ORGANIZATION)),
                new Rule(
                        "excluded",
                        "the namespace and organization settings leave it out",
                        About.OWNERS,
                        selection.owners()));
    }

    /** The rules about these things together. "Is true" keeps the planner off the indexes on status. */
    public Condition about(About... subjects) {
        return condition(
                "({0}) is true",
                DSL.and(all().stream()
                        .filter(rule -> List.of(subjects).contains(rule.about()))
                        .map(Rule::condition)
                        .toList()));
    }

    /** The reasons of the rules that a job fails, as an array. */
    public Sql reasons() {
        return Sql.of("array_remove(array[{reasons}], null)")
                .with(
                        "reasons",
                        DSL.list(all().stream()
                                .map(rule -> DSL.when(
                                        condition("({0}) is not true", rule.condition()), inline(rule.reason())))
                                .toList()));
    }

    private Condition finished() {
        return JOB.status.in(
                selection.grace().byStatus().keySet().stream().map(DSL::inline).toList());
    }

    /** In any status. "Offset 0" makes that one index probe for each job, whatever the statistics. */
    private static Condition empty() {
        return condition("not exists (select from public.document d where d.\"ingestJobId\" = j.id offset 0)");
    }

    private Condition old() {
        Grace grace = selection.grace();
        return JOB.updatedAt.lt(DSL.choose(JOB.status)
                .when(inline("FAILED"), cutoff(grace.failed()))
                .when(inline("CANCELLED"), cutoff(grace.cancelled()))
                .otherwise(cutoff(grace.completed())));
    }

    /** Written as text, so that no time zone of the JVM or the session touches it. */
    private Field<LocalDateTime> cutoff(Duration grace) {
        LocalDateTime utc = LocalDateTime.ofInstant(now.minus(grace), ZoneOffset.UTC);
        return field(
                "timestamp {0}",
                JOB.updatedAt.getDataType(), inline(DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(utc)));
    }

    /** A teardown owns its jobs. */
    private static Condition active(OwnerTable owner) {
        return owner.status.eq(inline("ACTIVE"));
    }
}
