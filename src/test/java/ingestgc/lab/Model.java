package ingestgc.lab;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** What must exist after any sequence of commands, according to the manual. Times are hours on the server's clock. */
public final class Model {
    public static final long FOREVER = Long.MAX_VALUE;
    public static final String PAUSE = "";

    /** Values are by the identity of a column, which outlasts its name. */
    public static final class Job {
        public final String namespace;
        public final Map<Integer, String> values = new TreeMap<>();
        public String status = "COMPLETED";
        public long updated;
        public boolean documents;

        public Job(String namespace, long updated) {
            this.namespace = namespace;
            this.updated = updated;
        }
    }

    public record Copy(String id, Job job, long made, long window) {}

    /** The minimum age is 0 for a plain hold. */
    public record Hold(String target, String reason, int minAge) {}

    public final Map<String, String> organizations = new TreeMap<>();
    public final Map<String, Job> jobs = new TreeMap<>();
    public final Map<Integer, String> columns = new TreeMap<>();
    public final List<Copy> copies = new ArrayList<>();
    public final Map<Hold, Long> holds = new HashMap<>();

    /** The jobs of each event that is parked, due, or was received. */
    public final List<String> parked = new ArrayList<>();

    public final List<String> due = new ArrayList<>();
    public final List<String> received = new ArrayList<>();

    /** The deleted namespaces, and when a run first saw that. */
    public final Map<String, OptionalLong> gone = new HashMap<>();

    /** The namespace of each job that was ever collected. */
    private final Map<String, String> namespaces = new HashMap<>();

    public Policy stored = new Policy(Map.of("webhook-allow", "127.0.0.1/32"));
    public long now;

    public void hold(String target, String reason, int minAge, long until) {
        holds.merge(new Hold(target, reason, minAge), until, Math::max);
    }

    public List<String> reasons(String target) {
        return holds.keySet().stream()
                .filter(hold -> hold.target().equals(target) && holds.get(hold) > now)
                .map(Hold::reason)
                .distinct()
                .toList();
    }

    /** Returns the exit code. The choice is "--all", a reason, or empty. */
    public int release(String target, String choice) {
        List<String> reasons = reasons(target);
        List<String> lifted = choice.isEmpty() || choice.equals("--all")
                ? reasons
                : reasons.stream().filter(choice::equals).toList();
        if (choice.isEmpty() ? reasons.size() > 1 : lifted.isEmpty() && !reasons.isEmpty()) {
            return 2;
        }
        holds.keySet().removeIf(hold -> hold.target().equals(target) && lifted.contains(hold.reason()));
        return 0;
    }

    private Stream<Hold> covering(String id, Job job) {
        List<String> targets = List.of(id, job.namespace, organizations.get(job.namespace));
        return holds.keySet().stream().filter(hold -> targets.contains(hold.target()) && holds.get(hold) > now);
    }

    private boolean isHeld(String id, Job job) {
        return covering(id, job).anyMatch(hold -> hold.minAge() == 0);
    }

    public void erase(String namespace) {
        Predicate<String> erased = id -> namespace.equals(namespaces.get(id)) && !isHeld(id, new Job(namespace, now));
        copies.removeIf(copy -> erased.test(copy.id()));
        parked.removeIf(erased);
        due.removeIf(erased);
    }

    public boolean isPaused() {
        return !reasons(PAUSE).isEmpty();
    }

    private boolean isGarbage(String id, Policy policy) {
        Job job = jobs.get(id);
        return Set.of("COMPLETED", "FAILED").contains(job.status)
                && !job.documents
                && job.updated + policy.hours("grace") < now
                && policy.covers(job.namespace, organizations.get(job.namespace))
                && covering(id, job).noneMatch(hold -> hold.minAge() == 0 || job.updated + hold.minAge() > now);
    }

    public long newlyCollectable(Policy next) {
        return jobs.keySet().stream()
                .filter(id -> isGarbage(id, next) && !isGarbage(id, stored))
                .count();
    }

    /** Only the organization o1 has an endpoint. */
    public void sweep(Policy policy) {
        if (!isPaused()) {
            for (String id : List.copyOf(jobs.keySet())) {
                Job job = jobs.get(id);
                if (isGarbage(id, policy)) {
                    namespaces.put(id, jobs.remove(id).namespace);
                    if (policy.hours("undo-window") > 0) {
                        copies.add(new Copy(id, job, now, policy.hours("undo-window")));
                    }
                    due.addAll(
                            policy.sends() && organizations.get(job.namespace).equals("o1") ? List.of(id) : List.of());
                }
            }
            gone.replaceAll((namespace, since) -> OptionalLong.of(since.orElse(now)));
            copies.removeIf(copy -> gone.getOrDefault(copy.job().namespace, OptionalLong.of(now))
                                            .getAsLong()
                                    + 24
                            < now
                    && !isHeld(copy.id(), copy.job()));
            holds.values().removeIf(until -> until < now);
        }
        deliver(policy);
        copies.removeIf(copy -> !isUsable(copy));
    }

    public void deliver(Policy policy) {
        if (policy.sends() && !isPaused()) {
            (policy.reachesReceiver() ? received : parked).addAll(due);
            due.clear();
        }
    }

    private boolean isUsable(Copy copy) {
        return copy.made() + copy.window() > now || isHeld(copy.id(), copy.job());
    }

    /** Returns the exit code. */
    public int restore(String id) {
        if (jobs.containsKey(id)) {
            return 0;
        }
        Optional<Copy> latest = copies.stream()
                .filter(copy -> copy.id().equals(id) && isUsable(copy) && !gone.containsKey(copy.job().namespace))
                .sorted(Comparator.comparing((Copy copy) -> copy.made() <= now).thenComparing(Copy::made))
                .reduce((earlier, later) -> later);
        latest.ifPresent(copy -> {
            Job job = new Job(copy.job().namespace, now);
            job.status = copy.job().status;
            job.values.putAll(copy.job().values);
            if (!job.values.keySet().retainAll(columns.keySet())) {
                copies.remove(copy);
            }
            jobs.put(id, job);
            parked.removeIf(id::equals);
            due.removeIf(id::equals);
        });
        return latest.isPresent() ? 0 : 1;
    }
}
