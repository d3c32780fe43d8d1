package ingestgc.batch;

import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import ingestgc.batch.Batch.Owner;
import ingestgc.batch.BatchOutcome.Busy;
import ingestgc.batch.BatchOutcome.Committed;
import ingestgc.batch.BatchOutcome.Failed;
import ingestgc.batch.BatchOutcome.NegativeCounter;
import ingestgc.batch.BatchOutcome.Stopped;
import ingestgc.db.CommitResolver.Recorded;
import ingestgc.db.DatabaseException;
import ingestgc.db.ErrorKind;
import ingestgc.db.Sql;
import ingestgc.host.IdKind;
import ingestgc.lease.LeaseLostException;
import ingestgc.safety.SafetyChecks;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The server's report on an attempt to delete or restore a batch of jobs. The report is one row, produced by
 * {@code sql/collect.sql} or {@code sql/restore.sql}.
 *
 * @param errorText the server's error message. It is normally omitted, because it could quote a customer's data. Only
 *     {@link BatchRunner#rehearse} receives the message, because that method's trial batch has no jobs and so involves
 *     no customer data.
 */
record BlockResult(
        String result,
        List<String> namespaceIds,
        List<Integer> jobs,
        List<String> restoredJobs,
        long queued,
        double seconds,
        List<String> negativeCounters,
        List<String> busyOwners,
        String problems,
        @Nullable String failedNamespace,
        String errorState,
        String errorText,
        String errorConstraint,
        String errorColumn) {
    static final Sql QUERY = Sql.of("""
            select * from jsonb_to_record('{"negative_counters": [], "busy_owners": [], "error_state": ""}'
                                          || jsonb_strip_nulls(current_setting('ingest_gc.result')::jsonb))
            as (result text, namespace_ids text[], jobs int[], restored_jobs text[], queued bigint, seconds float8,
                    negative_counters text[], busy_owners text[], problems text, failed_namespace text,
                    error_state text, error_text text, error_constraint text, error_column text)""");

    /**
     * Builds the outcome of a committed batch from its row in {@code ingest_gc.batch}. This is used when the server's
     * response to the batch was lost.
     */
    static BatchOutcome committed(Recorded recorded) {
        return new Committed(
                byNamespace(recorded.namespaceIds(), recorded.jobs()),
                recorded.restoredJobs(),
                recorded.queued(),
                List.of(),
                Duration.ZERO);
    }

    boolean columnsChanged() {
        return result.equals("columns-changed");
    }

    /** Returns whether one of the batch's statements failed for a reason other than a timeout or lock contention. */
    boolean wasRejected() {
        return List.of("table-locked", "busy", "failed").contains(result) && busyOwners.isEmpty() && !timedOut();
    }

    /**
     * Returns whether the batch ran out of time or could not get a lock. Either error suggests that one of the jobs is
     * slow to delete or restore.
     */
    private boolean timedOut() {
        // A batch takes its table locks at the start. A later lock timeout comes from a trigger that ran for one of the
        // jobs, so that job is treated as slow.
        return List.of(ErrorKind.TIMEOUT, ErrorKind.CONTENTION).contains(ErrorKind.of(errorState));
    }

    /**
     * Returns an exception that describes a failed trial batch. {@link BatchRunner#rehearse} runs a trial batch with no
     * jobs to check that the SQL works at all. Call this method only if that trial has failed.
     */
    DatabaseException rehearsalException() {
        String why = Objects.requireNonNullElse(errorText, "the server rejected the batch") + " [" + errorState + "]";
        return ErrorKind.of(errorState) == ErrorKind.OUTAGE
                ? new DatabaseException(ErrorKind.OUTAGE, why)
                : DatabaseException.unsuitable("every batch would fail, even with no jobs: " + why);
    }

    /**
     * Returns the outcome of {@code batch}, as the server reported it. If the server reported a problem that would stop
     * every batch, this method throws an exception instead. For example, a required table may be locked, or the run may
     * have lost its lease (the exclusive right to delete jobs).
     */
    BatchOutcome outcome(Batch batch) {
        return switch (result) {
            case "committed" ->
                new Committed(
                        byNamespace(namespaceIds, jobs),
                        restoredJobs,
                        queued,
                        negativeCounters.stream()
                                .map(text -> text.split(" ", 3))
                                .map(words -> new NegativeCounter(kind(words[0]), words[2], Long.parseLong(words[1])))
                                .toList(),
                        Durations.times(Duration.ofSeconds(1), seconds));
            case "busy" ->
                new Busy(
                        busyOwners.isEmpty()
                                ? Set.of(batch.awaitedOwner().orElseThrow())
                                : busyOwners.stream()
                                        .map(text -> text.split(" ", 2))
                                        .map(words -> new Owner(kind(words[0]), words[1]))
                                        .collect(toSet()));
            case "paused" -> new Stopped(StopReason.PAUSED);
            case "settings-changed" -> new Stopped(StopReason.SETTINGS_CHANGED);
            case "lease-lost" -> throw new LeaseLostException();
            case "newer-schema" ->
                throw DatabaseException.unsuitable(
                        "the ingest_gc schema was upgraded while this command was running: use a newer ingest-gc");
            case "unsafe" -> throw SafetyChecks.refusal(problems);
            case "table-locked" ->
                throw new DatabaseException(
                        ErrorKind.CONTENTION, "a required table or an ingest_gc row is locked [" + errorState + "]");
            default ->
                new Failed(
                        (timedOut() ? "the batch timed out while running or waiting for a lock: " : "")
                                + DatabaseException.withoutText(
                                        errorState, errorConstraint, errorColumn, errorState.equals("P0001")),
                        timedOut(),
                        Optional.ofNullable(failedNamespace));
        };
    }

    private static IdKind kind(String label) {
        return IdKind.valueOf(label.toUpperCase(Locale.ROOT));
    }

    private static Map<String, Integer> byNamespace(List<String> namespaces, List<Integer> jobs) {
        return IntStream.range(0, jobs.size()).boxed().collect(toMap(namespaces::get, jobs::get));
    }
}
