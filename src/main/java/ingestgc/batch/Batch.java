package ingestgc.batch;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import ingestgc.db.TransactionProfile;
import ingestgc.host.IdKind;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;

/**
 * The jobs that one transaction deletes or restores, grouped by namespace.
 *
 * @param awaitedOwner the namespace or organization whose row lock the transaction waits for before it locks any other
 *     of Agentset's rows, or empty if it does not wait
 */
public record Batch(List<Candidate> jobs, Optional<Owner> awaitedOwner) {
    /**
     * A namespace or an organization to which jobs belong. Its row holds a job counter that a batch must lock and
     * update.
     */
    public record Owner(IdKind kind, String id) {}

    public Batch {
        jobs = byNamespace(jobs).stream().flatMap(List::stream).toList();
    }

    static Collection<List<Candidate>> byNamespace(List<Candidate> jobs) {
        return jobs.stream()
                .collect(groupingBy(Candidate::namespace, LinkedHashMap::new, toList()))
                .values();
    }

    /** Returns the statement timeout for this batch's transaction. */
    Duration timeout() {
        // A batch that starts by waiting for a row lock then holds that lock until it ends. Its timeout is short,
        // because Agentset cannot update the row meanwhile. Otherwise, a single job gets much more time than several,
        // because its batch cannot be split and retried.
        return awaitedOwner.isPresent()
                ? Duration.ofMillis(500)
                : jobs.size() == 1 ? Duration.ofSeconds(10) : TransactionProfile.BATCH.statementTimeout();
    }
}
