package ingestgc.sweep;

import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.batch.Batch;
import ingestgc.batch.BatchRunner;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import ingestgc.host.HostTables;
import ingestgc.host.JobColumns;
import ingestgc.lease.Lease;
import ingestgc.outbox.EventBody;
import ingestgc.outbox.Subscriptions;
import ingestgc.rule.Rules;
import ingestgc.safety.SchemaHazards;
import ingestgc.schema.SchemaState;
import java.util.List;
import java.util.Map;
import org.jooq.Condition;

/**
 * Builds the transaction that deletes a batch of jobs, by filling in the placeholders of {@code sql/collect.sql}. The
 * conditions for deleting a job come from {@link Rules}.
 */
public record CollectTransaction(Rules rules, Bookkeeping bookkeeping, Condition settingsAreCurrent)
        implements BatchRunner.Block {
    @Override
    public String purpose() {
        return "delete a batch of empty ingest jobs";
    }

    @Override
    public Map<String, Object> input(Batch batch) {
        return Map.of("run_started", rules.nowInSql());
    }

    @Override
    public Sql steps(JobColumns columns) {
        Rules inBlock = rules.forBatch("run_started");
        return Sql.of(Sql.textOf("collect.sql"))
                .with("sharedPauseLock", Pause.TAKE_SHARED_LOCK)
                .with("watchTable", Sql.of(rules.watchedSince().isPresent() ? ", ingest_gc_watch.note" : ""))
                .with("hazards", SchemaHazards.ALL)
                .with("ourSchema", SchemaState.IS_NOT_NEWER)
                .with("leaseHolder", Lease.HOLDER)
                .with("paused", Pause.IS_ON)
                .with("settingsAreCurrent", settingsAreCurrent)
                .with("columnNames", JobColumns.NAMES)
                .with("owners", HostTables.ownersOf("namespace_now"))
                .with("ownerRules", inBlock.aboutOwners())
                .with("endpoints", bookkeeping.webhooks() ? Subscriptions.ENDPOINTS : List.of())
                .with("candidateJobs", HostTables.jobsAmong(Sql.of("candidate_ids")))
                .with("lockedJobs", HostTables.jobsAmong(Sql.of("locked_ids")))
                .with("finishedAndOld", inBlock.finishedAndOld())
                .with("jobRules", inBlock.aboutJob())
                .with("externalId", bookkeeping.externalIds() ? JOB.EXTERNAL_ID : Sql.of("null::text"))
                .with("undo", bookkeeping.undo())
                .with("fields", JobColumns.copy(bookkeeping.undo() ? columns.names() : List.of()))
                .with("restorableUntil", ServerTime.after(bookkeeping.undoWindow()))
                .with("keptUntil", bookkeeping.history().until())
                .with("newEventId", EventBody.NEW_ID)
                .with("eventBody", EventBody.JSON)
                .with("namespaceColumns", HostTables.ruleColumns(NAMESPACE))
                .with("organizationColumns", HostTables.ruleColumns(ORGANIZATION));
    }
}
