package ingestgc.sweep;

import ingestgc.db.TransactionProfile;
import ingestgc.host.IdKind;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The jobs of one transaction, and how to try them.
 *
 * @param timeout for each of its statements
 * @param ownerToAwait an owner to wait for before anything else is locked
 * @param timesBusy how many times in a row these jobs found an owner locked
 */
public record Batch(List<Candidate> jobs, Duration timeout, Optional<Owner> ownerToAwait, int timesBusy) {
    /** A namespace or an organization, whose row has a counter. */
    public record Owner(IdKind kind, String id) {}

    public static Batch of(List<Candidate> jobs) {
        return new Batch(jobs, TransactionProfile.BATCH.statementTimeout(), Optional.empty(), 0);
    }

    Batch with(List<Candidate> part) {
        return new Batch(part, timeout, ownerToAwait, timesBusy);
    }

    Batch withTimeout(Duration other) {
        return new Batch(jobs, other, ownerToAwait, timesBusy);
    }

    /** One job of each of its namespaces, in the order in which they first appear. */
    List<Candidate> oneOfEachNamespace() {
        Map<String, Candidate> first = new LinkedHashMap<>();
        jobs.forEach(job -> first.putIfAbsent(job.namespace(), job));
        return List.copyOf(first.values());
    }
}
