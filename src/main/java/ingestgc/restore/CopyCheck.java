package ingestgc.restore;

import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.host.HostTables.JOB;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;

import ingestgc.db.Database;
import ingestgc.db.Sql;
import ingestgc.host.JobColumns;
import ingestgc.host.JobColumns.Column;
import ingestgc.input.UsageException;
import ingestgc.restore.ColumnMapping.Layout;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Checks whether the saved rows of deleted jobs (undo copies) still fit the table {@code ingest_job}. The table's
 * columns may have changed since the jobs were deleted. The checks name the column that causes a problem. They never
 * reveal the column's value, which may be customer data.
 */
record CopyCheck(Database db, ColumnMapping mapping, Map<String, String> overrides) {
    /** The columns of {@code ingest_job} that {@code restore --set} may not change. */
    private static final Set<String> FIXED = Set.of(JOB.ID.getName(), JOB.NAMESPACE_ID.getName());

    private static final String COPIES = """
            from {keys} wanted, lateral (
                select fields from ingest_gc.collected_job
                where job_id = wanted.id and batch_id = wanted.batch and restorable_until is not null offset 0) copy""";

    /**
     * The differences between one job's undo copy and the current columns of {@code ingest_job}.
     *
     * @param lost the names of the columns that no longer exist, but for which the undo copy has a value
     * @param rejectedColumn the name of a column for which the undo copy has no valid value, or null if there is none
     */
    record Mismatch(String id, List<String> lost, @Nullable String rejectedColumn) {
        /**
         * A placeholder that reports no problems with restoring a job. It is used when the job's saved row could not be
         * checked, because another process had just erased the row.
         */
        static final Mismatch NONE = new Mismatch("", List.of(), null);
    }

    /**
     * Validates the column values given with {@code restore --set}, before any job is restored.
     *
     * @throws UsageException if a column does not exist or may not be set, or if a value is not valid for its column's
     *     type
     */
    static void requireSettable(Database db, Map<String, String> overrides) {
        JobColumns currentColumns = JobColumns.read(db);
        ColumnMapping mapping = new ColumnMapping(new Layout(List.of(), false), currentColumns, overrides.keySet());
        List<Column> settable = currentColumns.all().stream()
                .filter(one -> one.isWritable() && !FIXED.contains(one.name()))
                .toList();
        for (String name : overrides.keySet()) {
            if (FIXED.contains(name)) {
                throw new UsageException("--set: the column \"" + name + "\" cannot be changed");
            }
            Column column = settable.stream()
                    .filter(one -> one.name().equals(name))
                    .findFirst()
                    .orElseThrow(() -> new UsageException(
                            "--set: ingest_job has no column \"" + name + "\" that can be set; choose one of: "
                                    + settable.stream().map(Column::name).collect(joining(", "))));
            if (new CopyCheck(db, mapping, overrides)
                    .fails(Sql.of("{value}").with("value", mapping.conversion(column)))) {
                throw new UsageException("--set: the value is not valid for the column \"" + name
                        + "\", which has the type " + column.declaredType());
            }
        }
    }

    static String advice(String column) {
        return "the undo copy has no valid value for the column \"" + column + "\"; give one with --set " + column
                + "=VALUE";
    }

    Map<String, Mismatch> mismatches(List<RestoreCandidate> jobs) {
        return ColumnMapping.bindOverrides(overrides)
                .then(selectFromCopies("select wanted.id, {lost} as lost, {rejectedColumn} as rejected_column ", jobs)
                        .with("lost", mapping.lostColumns())
                        .with("rejectedColumn", mapping.rejectedColumn()))
                .list(db.withProfile(LONG_INDEXED), Mismatch.class)
                .stream()
                .collect(toMap(Mismatch::id, mismatch -> mismatch));
    }

    /**
     * Returns a message that explains why {@code job} could not be inserted. The message contains the database's
     * {@code error}. If a value in the undo copy is not valid for its column's type, the message also names the column
     * and suggests {@code --set}. PostgreSQL does not report which column is at fault, so this method tests the values
     * one at a time.
     */
    String explain(RestoreCandidate job, String error) {
        Sql all = Sql.list(mapping.written().stream().map(mapping::conversion).toList());
        if (!fails(selectFromCopies("{values} ", List.of(job)).with("values", all))) {
            return error;
        }
        return mapping.written().stream()
                .filter(column -> !column.declaredType().equals("text"))
                .filter(column ->
                        fails(selectFromCopies("{value} ", List.of(job)).with("value", mapping.conversion(column))))
                .findFirst()
                .map(column -> advice(column.name()) + " (" + error + ")")
                .orElse(error);
    }

    private static Sql selectFromCopies(String select, List<RestoreCandidate> jobs) {
        record Key(String id, UUID batch) {}
        return Sql.of(select + COPIES)
                .with(
                        "keys",
                        Sql.table(
                                Key.class,
                                jobs.stream()
                                        .map(job -> new Key(job.id(), job.batchId()))
                                        .toList()));
    }

    /**
     * Returns whether {@code conversion}, which casts values to their columns' types, raises an error. The error is
     * caught in PL/pgSQL, because PostgreSQL would otherwise log the invalid value, which may be customer data.
     */
    private boolean fails(Sql conversion) {
        Sql attempt = Sql.block(Sql.of("""
                begin
                    perform {conversion};
                exception when others then
                    perform set_config('ingest_gc.failed', 'yes', true);
                end""").with("conversion", conversion));
        return ColumnMapping.bindOverrides(overrides)
                .then(attempt)
                .then(Sql.of("select current_setting('ingest_gc.failed', true) is not distinct from 'yes'"))
                .one(db.withProfile(LONG_INDEXED), Boolean.class);
    }
}
