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
 * Erases the customer data that ingest-gc stores for a set of jobs, and cancels the jobs' unsent webhooks. The erased
 * data consists of undo copies, external ids, webhook bodies and error messages, so only ids, statuses and timestamps
 * remain. Jobs that an operator has protected with a hold are skipped.
 *
 * <p>The cost depends only on the number of jobs in the set, and not on the size of the tables.
 */
final class Erasure {
    private static final int STEP = 1_000;

    /**
     * The query that lists the jobs whose customer data is to be erased, one page at a time. The caller supplies the
     * namespaces and the table to search, which is {@code event} or {@code collected_job}. Each page continues after
     * the last namespace and job id of the previous page.
     */
    private static final String NEXT = """
            select namespace, job_id as job from unnest({namespaces}) namespace, lateral (
                select distinct on (job_id) job_id from {table}
                where namespace_id = namespace
                  and job_id > case namespace when {afterNamespace} then {afterJob} else '' end
                  and {hasContent} order by job_id limit {limit}) jobs
            limit {limit}
            """;

    /**
     * The query that finds which of the given jobs have stored customer data. For each such job, it returns the job's
     * namespace and whether an operator's hold prevents the data from being erased.
     */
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

    /**
     * A condition that is true if a row of {@code collected_job} contains customer data, that is, an undo copy or an
     * external id. The table must have the alias {@code c}.
     */
    private static final Condition HAS_CONTENT =
            Sql.filterOnly(COLLECTED.RESTORABLE_UNTIL.isNotNull().or(COLLECTED.EXTERNAL_ID.isNotNull()));

    private record Position(String namespace, String job) {}

    private record Stored(String job, String namespace, boolean held) {}

    private final Database db;
    private final Consumer<SqlExecutor> beginStep;
    private final Scope scope;
    private final CancelCause cause;
    private final boolean dryRun;

    /**
     * The ids of the namespaces in which some customer data was not erased, because an operator has protected it with a
     * hold.
     */
    final Set<String> preservedIn = new HashSet<>();

    long erased;
    long preserved;

    /**
     * Prepares to erase the stored customer data of jobs. Nothing is changed until {@link #erase} is called.
     *
     * @param beginStep called at the start of each transaction of {@link #erase}. It must execute
     *     {@link ingestgc.hold.Pause#TAKE_SHARED_LOCK}, so that a command that protects data with a hold waits for the
     *     transaction to end. It may throw an exception to stop the work.
     * @param cause the cause to record on the webhook deliveries that are cancelled
     */
    Erasure(Database db, Consumer<SqlExecutor> beginStep, Scope scope, CancelCause cause, boolean dryRun) {
        this.db = db;
        this.beginStep = beginStep;
        this.scope = scope;
        this.cause = cause;
        this.dryRun = dryRun;
    }

    /**
     * Returns the ids of the jobs in {@code namespaces} for which ingest-gc stores customer data: an undo copy, an
     * external id or a webhook body. Searching the history of deleted jobs is not enough, because a webhook body can be
     * kept for longer than its job's entry in that history.
     */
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
                            .list(db.withProfile(LONG_INDEXED), Position.class);
                })
                .map(Position::job);
    }

    /**
     * Erases the customer data of {@code jobs}, or only counts the jobs in a dry run. The jobs are processed in chunks.
     * Each chunk has its own transaction, which skips the jobs that an operator's hold protects at that moment.
     */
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
                    .then(Outbox.cancelAndErase(unheld, cause))
                    .run(tx);
        }
        return stored;
    }
}
