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
 * The jobs of one transaction, in the order of their namespaces.
 *
 * @param awaitedOwner an owner whose row it queues for before it locks anything else
 */
public record Batch(List<Candidate> jobs, Optional<Owner> awaitedOwner) {
    /** A namespace or an organization, whose row has a counter. */
    public record Owner(IdKind kind, String id) {}

    public Batch {
        jobs = byNamespace(jobs).stream().flatMap(List::stream).toList();
    }

    static Collection<List<Candidate>> byNamespace(List<Candidate> jobs) {
        return jobs.stream()
                .collect(groupingBy(Candidate::namespace, LinkedHashMap::new, toList()))
                .values();
    }

    /**
     * A batch that has queued for an owner keeps that row locked, so it gets little time. A lone job gets much more.
     */
    Duration timeout() {
        return awaitedOwner.isPresent()
                ? Duration.ofMillis(500)
                : jobs.size() == 1 ? Duration.ofSeconds(10) : TransactionProfile.BATCH.statementTimeout();
    }
}
