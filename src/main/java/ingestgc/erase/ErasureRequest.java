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

/** {@code erase}: erases at once what we store of some jobs, namespaces or organizations. */
public record ErasureRequest(Database db, List<Target> targets, Scope scope) {
    /** The number of jobs whose records were erased, and of those that a hold preserved. */
    public record Erased(boolean dryRun, long jobs, long preserved) {}

    public Erased run(boolean dryRun, Deadline deadline) {
        Erasure erasure = new Erasure(db, tx -> beginStep(tx, deadline), scope, CancelCause.ERASED, dryRun);
        // Named jobs, and those that the server would not delete, are erased first and counted once.
        Set<String> single = new LinkedHashSet<>(ids(IdKind.JOB));
        List<String> namespaces = namespaces();
        single.addAll(Rejections.jobsOf(db.under(REPORT), namespaces));
        erasure.erase(single.stream());
        Chunks.each(
                namespaces.stream(),
                1_000,
                some -> erasure.erase(erasure.jobsOf(some).filter(job -> !single.contains(job))));
        if (!dryRun) {
            // The rejection of a job that is gone has no owner, so all of those are dropped.
            Rejections.forgetDeletedJobs().with("limit", Integer.MAX_VALUE).run(db.under(LONG_INDEXED));
            ActiveClaims.awaitCancelled(db, CancelCause.ERASED, deadline);
        }
        return new Erased(dryRun, erasure.erased, erasure.preserved);
    }

    private static void beginStep(SqlExecutor tx, Deadline deadline) {
        if (deadline.isOver()) {
            throw new GaveUpException("stopped before all was erased; the same command goes on from there");
        }
        Pause.TAKE_SHARED_LOCK.run(tx);
    }

    /** Those that are named, and those of the organizations. */
    private List<String> namespaces() {
        Set<String> namespaces = new TreeSet<>(ids(IdKind.NAMESPACE));
        if (!ids(IdKind.ORGANIZATION).isEmpty()) {
            namespaces.addAll(
                    Sql.of("""
                    select namespace_id from ingest_gc.owner where organization_id = any({organizations})
                    union select id collate "default" from public.namespace
                    where "organizationId" = any({organizations})
                    """).with("organizations", ids(IdKind.ORGANIZATION)).list(db.under(REPORT), String.class));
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
