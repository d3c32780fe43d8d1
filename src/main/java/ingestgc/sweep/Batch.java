package ingestgc.sweep;

import java.util.List;

/** The jobs of one transaction, all in one namespace. */
record Batch(String organization, String namespace, List<String> jobs) {
    Batch first(int count) {
        return new Batch(organization, namespace, jobs.subList(0, Math.min(count, jobs.size())));
    }

    Batch without(Batch first) {
        return new Batch(organization, namespace, jobs.subList(first.jobs.size(), jobs.size()));
    }

    /** How a batch ended. */
    sealed interface Outcome {}

    /** The jobs that it did not delete were changed or held by the host. A total is zero where it was not read. */
    record Committed(int deleted, long queued, long namespaceTotal, long organizationTotal) implements Outcome {}

    /** The host holds the namespace or organization, and nothing was done. */
    record Busy() implements Outcome {}

    /** The statement timed out, and nothing was done. */
    record TooSlow(String message) implements Outcome {}

    /** The server rejected it, and nothing was done. */
    record Refused(String message) implements Outcome {}
}
