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

/** Compares copies with today's columns, so that a report can name a column without showing its value. */
record CopyCheck(Database db, ColumnMapping mapping, Map<String, String> overrides) {
    /** The columns that {@code --set} may not change. */
    private static final Set<String> FIXED = Set.of(JOB.ID.getName(), JOB.NAMESPACE_ID.getName());

    private static final String COPIES = """
            from {keys} wanted, lateral (
                select fields from ingest_gc.collected_job
                where job_id = wanted.id and batch_id = wanted.batch and restorable_until is not null offset 0) copy""";

    /**
     * How one job's copy differs from today's columns.
     *
     * @param lost the columns that are gone, and in which the copy has a value
     * @param rejectedColumn a column for which it has no value that the server would take
     */
    record Mismatch(String id, List<String> lost, @Nullable String rejectedColumn) {
        /** For a copy that has gone meanwhile. */
        static final Mismatch NONE = new Mismatch("", List.of(), null);
    }

    /** Refuses a {@code --set} that cannot work, before any job is restored. */
    static void requireSettable(Database db, Map<String, String> overrides) {
        JobColumns today = JobColumns.read(db);
        ColumnMapping mapping = new ColumnMapping(new Layout(List.of(), false), today, overrides.keySet());
        List<Column> settable = today.all().stream()
                .filter(one -> one.isWritable() && !FIXED.contains(one.name()))
                .toList();
        for (String name : overrides.keySet()) {
            if (FIXED.contains(name)) {
                throw new UsageException("--set: a job comes back with its own " + name);
            }
            Column column = settable.stream()
                    .filter(one -> one.name().equals(name))
                    .findFirst()
                    .orElseThrow(() -> new UsageException(
                            "--set: ingest_job has no column \"" + name + "\" that can be written; it has "
                                    + settable.stream().map(Column::name).collect(joining(", "))));
            if (new CopyCheck(db, mapping, overrides)
                    .fails(Sql.of("{value}").with("value", mapping.conversion(column)))) {
                throw new UsageException("--set: the column \"" + name + "\" has the type " + column.declaredType()
                        + ", which does not take that value");
            }
        }
    }

    static String advice(String column) {
        return "the copy has no value that the column \"" + column + "\" takes; give one with --set " + column
                + "=VALUE";
    }

    Map<String, Mismatch> mismatches(List<RestoreCandidate> jobs) {
        return ColumnMapping.supply(overrides)
                .then(of("select wanted.id, {lost} as lost, {rejectedColumn} as rejected_column ", jobs)
                        .with("lost", mapping.lostColumns())
                        .with("rejectedColumn", mapping.rejectedColumn()))
                .list(db.under(LONG_INDEXED), Mismatch.class)
                .stream()
                .collect(toMap(Mismatch::id, mismatch -> mismatch));
    }

    /**
     * Adds advice to a job's error. The server does not say which value it could not convert, so this tries them one at
     * a time.
     */
    String explain(RestoreCandidate job, String error) {
        Sql all = Sql.list(mapping.written().stream().map(mapping::conversion).toList());
        if (!fails(of("{values} ", List.of(job)).with("values", all))) {
            return error;
        }
        return mapping.written().stream()
                .filter(column -> !column.declaredType().equals("text"))
                .filter(column -> fails(of("{value} ", List.of(job)).with("value", mapping.conversion(column))))
                .findFirst()
                .map(column -> advice(column.name()) + " (" + error + ")")
                .orElse(error);
    }

    private static Sql of(String select, List<RestoreCandidate> jobs) {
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

    /** The error is caught in the server, which would otherwise write the value to its log. */
    private boolean fails(Sql conversion) {
        Sql attempt = Sql.block(Sql.of("""
                begin
                    perform {conversion};
                exception when others then
                    perform set_config('ingest_gc.failed', 'yes', true);
                end""").with("conversion", conversion));
        return ColumnMapping.supply(overrides)
                .then(attempt)
                .then(Sql.of("select current_setting('ingest_gc.failed', true) is not distinct from 'yes'"))
                .one(db.under(LONG_INDEXED), Boolean.class);
    }
}
