package ingestgc.batch;

import ingestgc.batch.Batch.Owner;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;

/** The jobs of one organization that wait for the second pass. */
final class Tenant {
    /** After so many batches in a row have found an owner busy, the next ones queue for its row. */
    private static final int BUSY_BEFORE_QUEUING = 3;

    /** After so many, that owner is given up on. */
    private static final int BUSY_BEFORE_GIVING_UP = 9;

    /**
     * Jobs that are tried apart from the others.
     *
     * @param rejection the error of the batch or the earlier run that they come from, if the server rejected that
     */
    record Part(Deque<Candidate> jobs, Optional<String> rejection) {
        Part(List<Candidate> jobs, Optional<String> rejection) {
            this(new ArrayDeque<>(jobs), rejection);
        }
    }

    /** The first is tried next. */
    final Deque<Part> parts = new ArrayDeque<>();

    private Optional<Owner> busyOwner = Optional.empty();
    private int timesBusy;

    /** The owner that its next batch queues for. A row that always has a waiter is never free otherwise. */
    Optional<Owner> awaited() {
        return busyOwner.filter(owner -> timesBusy >= BUSY_BEFORE_QUEUING);
    }

    /** Returns whether to give up on the owner. */
    boolean foundBusy(Owner owner) {
        busyOwner = Optional.of(owner);
        timesBusy = (timesBusy + 1) % BUSY_BEFORE_GIVING_UP;
        return timesBusy == 0;
    }

    /** A tenant that has had to queue goes on queuing. */
    void committed() {
        timesBusy = timesBusy >= BUSY_BEFORE_QUEUING ? BUSY_BEFORE_QUEUING : 0;
    }

    /** Drops the parts that are used up, and says whether any is left. */
    boolean hasJobs() {
        parts.removeIf(part -> part.jobs().isEmpty());
        return !parts.isEmpty();
    }
}
