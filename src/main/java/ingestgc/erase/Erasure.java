package ingestgc.erase;

import static ingestgc.db.Tables.COLLECTED;
import static ingestgc.db.Tables.EVENT;
import static ingestgc.db.Tables.KNOWN_OWNER;
import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.hold.HoldConditions.ON_HOLD;
import static org.jooq.impl.DSL.update;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.host.HostTables;
import ingestgc.outbox.CancelCause;
import ingestgc.outbox.Outbox;
import ingestgc.rule.Scope;
import ingestgc.sweep.Rejections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jooq.Condition;

/**
 * Erases what we store of some jobs, except what a hold covers, and cancels their unsent webhooks. Only ids, statuses
 * and times remain. Its cost follows those jobs alone.
 */
final class Erasure {
    private static final int STEP = 1_000;

    /** The next jobs of these namespaces that have content in a table, by keyset pagination within each namespace. */
    private static final String NEXT = """
            select namespace, job_id as job from unnest({namespaces}) namespace, lateral (
                select job_id from {table}
                where namespace_id = namespace
                  and job_id > case namespace when {afterNamespace} then {afterJob} else '' end
                  and {hasContent} order by job_id limit {limit}) jobs
            limit {limit}
            """;

    /** Those of the jobs that have content, and whether a hold covers each. */
    private static final String STORED = """
            select job_id as job, min(namespace_id) as namespace, bool_or({held}) as held
            from (select job_id, namespace_id, organization_id from ingest_gc.collected_job c
                  where job_id = any({jobs}) and {hasCopy}
                  union all
                  select job_id, namespace_id, organization_id from ingest_gc.event
                  where job_id = any({jobs}) and (body is not null) is true
                  union all
                  select job_id, n.id collate "default", o.id collate "default" from ingest_gc.rejected,
                         lateral (select "namespaceId" from public.ingest_job j where {job} offset 0) j, {owners}
                  where job_id = any({jobs})) owner
            where {scope} group by job_id
            """;

    /** Over {@code collected_job c}. */
    private static final Condition HAS_CONTENT =
            Sql.filterOnly(COLLECTED.RESTORABLE_UNTIL.isNotNull().or(COLLECTED.EXTERNAL_ID.isNotNull()));

    private record Position(String namespace, String job) {}

    private record Stored(String job, String namespace, boolean held) {}

    private final Database db;
    private final Consumer<SqlExecutor> beginStep;
    private final Scope scope;
    private final CancelCause cause;
    private final boolean dryRun;

    /** The namespaces in which a hold has preserved something. */
    final Set<String> preservedIn = new HashSet<>();

    long erased;
    long preserved;

    /**
     * Nothing is erased yet.
     *
     * @param beginStep takes the lock that {@code hold} waits for, and throws if the work is to stop
     * @param cause for the deliveries that it cancels
     */
    Erasure(Database db, Consumer<SqlExecutor> beginStep, Scope scope, CancelCause cause, boolean dryRun) {
        this.db = db;
        this.beginStep = beginStep;
        this.scope = scope;
        this.cause = cause;
        this.dryRun = dryRun;
    }

    /** The jobs of these namespaces that have content, each once. A webhook's body can outlast its job's history. */
    Stream<String> jobsOf(List<String> namespaces) {
        Condition onlyABody = EVENT.BODY
                .isNotNull()
                .andNot(Sql.of("exists (select from ingest_gc.collected_job c where c.job_id = e.job_id"
                                + " and {content} offset 0)")
                        .with("content", HAS_CONTENT)
                        .asCondition());
        return Stream.concat(
                jobsOf(namespaces, "ingest_gc.event e", onlyABody),
                jobsOf(namespaces, "ingest_gc.collected_job c", HAS_CONTENT));
    }

    private Stream<String> jobsOf(List<String> namespaces, String table, Condition hasContent) {
        return KeysetPager.<Position>rows(STEP, last -> {
                    Position after = last.orElse(new Position(namespaces.get(0), ""));
                    return Sql.of(NEXT)
                            .with(
                                    "namespaces",
                                    namespaces.subList(namespaces.indexOf(after.namespace()), namespaces.size()))
                            .with("table", Sql.of(table))
                            .with("hasContent", hasContent)
                            .with("afterNamespace", after.namespace())
                            .with("afterJob", after.job())
                            .with("limit", STEP)
                            .list(db.under(LONG_INDEXED), Position.class);
                })
                .map(Position::job);
    }

    /** Each step is one transaction, and checks the holds again. */
    void erase(Stream<String> jobs) {
        Chunks.each(jobs, STEP, some -> {
            for (Stored job : db.transaction(LONG_INDEXED, tx -> step(tx, some))) {
                erased += job.held() ? 0 : 1;
                preserved += job.held() ? 1 : 0;
                if (job.held()) {
                    preservedIn.add(job.namespace());
                }
            }
        });
    }

    private List<Stored> step(SqlExecutor tx, List<String> jobs) {
        beginStep.accept(tx);
        List<Stored> stored = Sql.of(STORED)
                .with("jobs", jobs)
                .with("hasCopy", HAS_CONTENT)
                .with("held", ON_HOLD.row("owner"))
                .with("job", HostTables.jobWithId("rejected.job_id"))
                .with("owners", HostTables.bareOwnersOf("j.\"namespaceId\""))
                .with("scope", scope.rowsOf(KNOWN_OWNER))
                .list(tx, Stored.class);
        List<String> unheld =
                stored.stream().filter(job -> !job.held()).map(Stored::job).toList();
        if (!dryRun && !unheld.isEmpty()) {
            Sql.of(update(COLLECTED)
                            .setNull(COLLECTED.FIELDS)
                            .setNull(COLLECTED.LAYOUT_ID)
                            .setNull(COLLECTED.RESTORABLE_UNTIL)
                            .setNull(COLLECTED.EXTERNAL_ID)
                            .where(Sql.among(COLLECTED.JOB_ID, unheld)))
                    .then(Rejections.forget(unheld))
                    .then(Outbox.withdraw(unheld, cause))
                    .run(tx);
        }
        return stored;
    }
}
