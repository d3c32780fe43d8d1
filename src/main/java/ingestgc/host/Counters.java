package ingestgc.host;

import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import org.jooq.Condition;

/** The last step of every change to the host's jobs: moving both counters by what its batch record says. */
public final class Counters {
    /** Never waits. The owners are checked again under their locks. */
    private static final String MOVE = """
            with change as (
                select unnest(namespace_ids) as id, unnest(jobs) as jobs from ingest_gc.batch where id = {batch}),
            ours as (select n.id, o.id as organization, jobs from change, {freeOwners} where {rules}),
            namespaces as (
                update public.namespace n
                set "totalIngestJobs" = "totalIngestJobs" + {sign} * (select jobs from ours where ours.id = n.id),
                    "updatedAt" = now() at time zone 'UTC'
                where id = any(array(select id from ours)) returning 'namespace' as kind, id, "totalIngestJobs" as total),
            organizations as (
                update public.organization o
                set "totalIngestJobs" = "totalIngestJobs" + {sign} * (select sum(jobs) from ours where organization = o.id)
                where id = any(array(select organization from ours)) returning 'organization', id, "totalIngestJobs"),
            negative as (select * from (table namespaces union all table organizations) counters where total < 0)
            select array(select id from change) as namespaces, array(select jobs from change) as jobs,
                   (select queued from ingest_gc.batch where id = {batch}) as queued,
                   (select extract(epoch from clock_timestamp() - at) * 1e9 from ingest_gc.batch where id = {batch}) as nanos,
                   array(select id from change except select id from ours) as held,
                   array(select kind || ' ' || total || ' ' || id from negative) as negatives
            """;

    /** A counter below zero, which had drifted before. Clamping it would hide that. */
    public record Negative(Ids kind, String id, long value) {}

    /** What a transaction changed: jobs by namespace, the deliveries that it owes, and how long the server took. */
    public record Moved(Map<String, Integer> jobs, long queued, List<Negative> negatives, Duration took) {
        public static final Moved NOTHING = new Moved(Map.of(), 0, List.of(), Duration.ZERO);

        static Moved of(
                List<String> namespaces, List<Integer> jobs, long queued, List<Negative> negatives, Duration took) {
            Map<String, Integer> counts = new HashMap<>();
            for (int i = 0; i < jobs.size(); i++) {
                counts.put(namespaces.get(i), jobs.get(i));
            }
            return new Moved(counts, queued, negatives, took);
        }

        public int total() {
            return jobs.values().stream().mapToInt(Integer::intValue).sum();
        }
    }

    /** The host holds these namespaces or their organizations; none are named where a wait for one timed out. */
    static final class Held extends RuntimeException {
        final List<String> namespaces;

        final Duration took;

        Held(List<String> namespaces, Duration took) {
            this.took = took;
            this.namespaces = namespaces;
        }
    }

    private record Row(
            List<String> namespaces,
            List<Integer> jobs,
            long queued,
            long nanos,
            List<String> held,
            List<String> negatives) {}

    private Counters() {}

    /**
     * Sends the change and the counters' statement together, and ends the transaction unless it got every counter.
     *
     * @param change writes the row of {@code ingest_gc.batch}
     * @param rules what each namespace n and organization o must still satisfy
     */
    public static Moved after(Session tx, Sql change, UUID batch, int sign, Condition rules) {

        Row row;
        try {
            row = change.then(move(batch, sign, rules)).one(tx, Row.class);
        } catch (DatabaseException e) {
            // With the tables locked, only something that one of these jobs sets off can still have waited.
            throw e.fault() == Fault.CONTENTION
                    ? new DatabaseException(Fault.TIMEOUT, String.valueOf(e.getMessage()))
                    : e;
        }
        if (!row.held().isEmpty()) {
            throw new Held(row.held(), Duration.ofNanos(row.nanos()));
        }
        List<Negative> negatives = new ArrayList<>();
        for (String negative : row.negatives()) {
            String[] parts = negative.split(" ", 3);
            negatives.add(
                    new Negative(Ids.valueOf(parts[0].toUpperCase(Locale.ROOT)), parts[2], Long.parseLong(parts[1])));
        }
        return Moved.of(row.namespaces(), row.jobs(), row.queued(), negatives, Duration.ofNanos(row.nanos()));
    }

    private static Sql move(UUID batch, int sign, Condition rules) {
        return Sql.of(MOVE)
                .with("batch", batch)
                .with("sign", sign)
                .with("freeOwners", HostTables.freeOwnersOf("change.id"))
                .with("rules", rules);
    }
}
