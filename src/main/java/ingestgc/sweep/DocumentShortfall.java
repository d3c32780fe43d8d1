package ingestgc.sweep;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;

/**
 * A namespace whose jobs are skipped because it lacks documents that Agentset counts.
 *
 * @param atRest false while one of its jobs is unfinished, when the counter may just be behind the rows
 * @param jobs how many of its jobs were skipped
 */
public record DocumentShortfall(
        String namespace, String organization, long counted, long missing, boolean atRest, long jobs) {
    private static final int NAMED = 3;

    DocumentShortfall skipping(long more) {
        return new DocumentShortfall(namespace, organization, counted, missing, atRest, jobs + more);
    }

    public String describe() {
        return "%s jobs of namespace %s, where %s of the %s documents that Agentset counts do not exist%s"
                .formatted(jobs, namespace, missing, counted, atRest ? "" : " while it is still working there");
    }

    /** Why the run fails, if any of these is at rest. */
    public static Optional<String> refusal(List<DocumentShortfall> all) {
        List<DocumentShortfall> failing =
                all.stream().filter(DocumentShortfall::atRest).toList();
        if (failing.isEmpty()) {
            return Optional.empty();
        }
        String named =
                failing.stream().limit(NAMED).map(DocumentShortfall::describe).collect(joining("; "));
        String others = failing.size() > NAMED ? "; and those of " + (failing.size() - NAMED) + " more namespaces" : "";
        return Optional.of("documents are missing, so jobs that may only look empty are skipped: " + named + others
                + ". After a TRUNCATE or during a restore, runs go on by themselves once the documents are back."
                + " If the counters are what is wrong, see `ingest-gc reconcile --counters documents`");
    }
}
