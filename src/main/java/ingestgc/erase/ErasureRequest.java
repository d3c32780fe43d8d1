package ingestgc.erase;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.db.TransactionProfile.REPORT;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.GaveUpException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.hold.Holds.Target;
import ingestgc.hold.Pause;
import ingestgc.host.IdKind;
import ingestgc.outbox.ActiveClaims;
import ingestgc.outbox.CancelCause;
import ingestgc.rule.Scope;
import ingestgc.sweep.Rejections;
import ingestgc.time.Deadline;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * An operator's request to erase immediately the customer data that ingest-gc stores for certain jobs, namespaces or
 * organizations. This class does the work of the {@code erase} command.
 */
public record ErasureRequest(Database db, List<Target> targets, Scope scope) {
    /**
     * The result of the {@code erase} command.
     *
     * @param jobs the number of jobs whose data was erased, or would be erased in a dry run
     * @param preserved the number of jobs whose data was kept because an operator has protected it with a hold
     */
    public record Erased(boolean dryRun, long jobs, long preserved) {}

    public Erased run(boolean dryRun, Deadline deadline) {
        Erasure erasure = new Erasure(db, tx -> beginStep(tx, deadline), scope, CancelCause.ERASED, dryRun);
        // First erase the jobs that were given by id, and the jobs that have a stored error from a failed deletion. The
        // pass over the namespaces then skips these jobs, so that they are not counted twice.
        Set<String> single = new LinkedHashSet<>(ids(IdKind.JOB));
        List<String> namespaces = namespaces();
        single.addAll(Rejections.jobsOf(db.withProfile(REPORT), namespaces));
        erasure.erase(single.stream());
        Chunks.each(
                namespaces.stream(),
                1_000,
                some -> erasure.erase(erasure.jobsOf(some).filter(job -> !single.contains(job))));
        if (!dryRun) {
            // Delete the stored errors of all jobs that no longer exist. Without the job's row, there is no way to tell
            // which namespace or organization an error belongs to.
            Rejections.forgetDeletedJobs().with("limit", Integer.MAX_VALUE).run(db.withProfile(LONG_INDEXED));
            ActiveClaims.awaitCancelled(db, CancelCause.ERASED, deadline);
        }
        return new Erased(dryRun, erasure.erased, erasure.preserved);
    }

    private static void beginStep(SqlExecutor tx, Deadline deadline) {
        if (deadline.isOver()) {
            throw new GaveUpException("stopped before all records were erased; repeat the command to continue");
        }
        Pause.TAKE_SHARED_LOCK.run(tx);
    }

    /**
     * Returns the ids of the namespaces whose data is to be erased. These are the namespaces in {@code targets}, and
     * all current and former namespaces of the organizations in {@code targets}.
     */
    private List<String> namespaces() {
        Set<String> namespaces = new TreeSet<>(ids(IdKind.NAMESPACE));
        if (!ids(IdKind.ORGANIZATION).isEmpty()) {
            namespaces.addAll(Sql.of("""
                    select namespace_id from ingest_gc.owner where organization_id = any({organizations})
                    union select id collate "default" from public.namespace
                    where "organizationId" = any({organizations})
                    """)
                    .with("organizations", ids(IdKind.ORGANIZATION))
                    .list(db.withProfile(REPORT), String.class));
        }
        return List.copyOf(namespaces);
    }

    private List<String> ids(IdKind kind) {
        return targets.stream()
                .filter(target -> target.kind().equals(kind.label()))
                .map(Target::id)
                .toList();
    }
}
