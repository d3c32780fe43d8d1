package ingestgc.host;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.function.BooleanSupplier;

/**
 * Cuts a page into batches. The organization with the earliest job goes next, so a run that is cut short has finished
 * the start of its page, and can move the cursor. No two batches in progress share an organization, or a counter.
 */
public final class Turns {
    /** The counters of a batch are held together, for a time that grows with their number. */
    private static final int NAMESPACES = 100;

    /** The queues are those of its organizations, which nobody else gets until it has ended. */
    public record Turn(List<Candidate> jobs, int firstPlace, List<Deque<Integer>> queues) {}

    private final List<Candidate> page;
    private final Queue<Deque<Integer>> waiting = new PriorityQueue<>(Comparator.comparing(Deque::element));
    private int firstUnfinished;
    private boolean stopped;

    public Turns(List<Candidate> page) {
        this.page = page;
        this.firstUnfinished = page.size();
        Map<String, Deque<Integer>> organizations = new HashMap<>();
        for (int place = 0; place < page.size(); place++) {
            organizations
                    .computeIfAbsent(page.get(place).organization(), id -> new ArrayDeque<>(1))
                    .add(place);
        }
        waiting.addAll(organizations.values());
    }

    public synchronized Optional<Turn> next(int size) {
        if (stopped || waiting.isEmpty()) {
            return Optional.empty();
        }
        Turn turn = new Turn(new ArrayList<>(), waiting.element().element(), new ArrayList<>());
        Set<String> namespaces = new HashSet<>();
        BooleanSupplier hasRoom = () -> turn.jobs().size() < size && namespaces.size() < NAMESPACES;
        while (!waiting.isEmpty() && hasRoom.getAsBoolean()) {
            Deque<Integer> queue = waiting.remove();
            turn.queues().add(queue);
            while (!queue.isEmpty() && hasRoom.getAsBoolean()) {
                Candidate job = page.get(queue.remove());
                turn.jobs().add(job);
                namespaces.add(job.namespace());
            }
        }
        return Optional.of(turn);
    }

    /** A turn that was not finished stops all further ones. */
    public synchronized void end(Turn turn, boolean finished) {
        turn.queues().stream().filter(queue -> !queue.isEmpty()).forEach(waiting::add);
        if (!finished) {
            stopped = true;
            firstUnfinished = Math.min(firstUnfinished, turn.firstPlace());
        }
    }

    /** How many jobs at the start of the page are dealt with. */
    public synchronized int finished() {
        return waiting.isEmpty()
                ? firstUnfinished
                : Math.min(firstUnfinished, waiting.element().element());
    }
}
