package ingestgc.restore;

import ingestgc.batch.Batch;
import ingestgc.batch.BatchRunner;
import ingestgc.db.Sql;
import ingestgc.hold.Holds;
import ingestgc.hold.Pause;
import ingestgc.host.HostTables;
import ingestgc.host.JobColumns;
import ingestgc.outbox.CancelCause;
import ingestgc.outbox.Outbox;
import ingestgc.restore.ColumnMapping.Layout;
import ingestgc.rule.Rules;
import ingestgc.schema.SchemaState;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * The transaction that restores one batch of deleted jobs. This class builds the transaction's SQL from the template
 * {@code sql/restore.sql}, and supplies its parameters.
 *
 * @param layout the columns that {@code ingest_job} had when the undo copies in {@code copies} were made
 * @param copies the undo copy from which to restore each job, by job id
 */
record RestoreTransaction(Restore.Request request, Layout layout, Map<String, RestoreCandidate> copies)
        implements BatchRunner.Block {

    /**
     * Returns statements that cancel the unsent deletion webhooks of restored jobs. A restored job may already have
     * been deleted again. The statements leave that job's webhooks alone, so that the customer is still notified.
     *
     * @param jobs the ids of the restored jobs, as an array
     */
    static Sql withdrawWebhooks(Object jobs) {
        Sql present = Sql.of("array(select j.id collate \"default\" from public.ingest_job j where {chosen})")
                .with("chosen", HostTables.jobsAmong(jobs));
        return Outbox.cancelAndErase(present, CancelCause.RESTORED);
    }

    @Override
    public String purpose() {
        return "restore a batch of ingest jobs";
    }

    @Override
    public Map<String, Object> input(Batch batch) {
        return Map.of(
                "copied_in",
                batch.jobs().stream()
                        .map(job -> Objects.requireNonNull(copies.get(job.id())).batchId())
                        .toList());
    }

    @Override
    public Optional<Sql> privateInput() {
        return Optional.of(request.overrides())
                .filter(values -> !values.isEmpty())
                .map(ColumnMapping::bindOverrides);
    }

    @Override
    public Sql steps(JobColumns columns) {
        ColumnMapping mapping =
                new ColumnMapping(layout, columns, request.overrides().keySet());
        Sql toHold = Sql.of("(select 'job', unnest(restored_ids) where {hold})").with("hold", request.hold());
        return Sql.of(Sql.textOf("restore.sql"))
                .with("sharedPauseLock", Pause.TAKE_SHARED_LOCK)
                .with("ourSchema", SchemaState.IS_NOT_NEWER)
                .with("columnNames", JobColumns.NAMES)
                .with("columns", mapping.names())
                .with("values", mapping.values())
                .with("complete", mapping.isComplete())
                .with("named", request.namesJobs())
                .with("owners", HostTables.bareOwnersOf("asked.id"))
                .with("active", Rules.ownersAreActive())
                .with("placeHolds", Holds.insert(toHold, Restore.HOLD))
                .with("withdrawWebhooks", withdrawWebhooks(Sql.of("job_ids")));
    }
}
