package ingestgc.rule;

import org.jooq.Condition;

/**
 * One condition that a job must meet before it is deleted.
 *
 * @param reason what {@code explain} calls a job that fails it
 * @param description the same for a person
 * @param deletableWhen a condition on the job j, or else on its namespace n and organization o
 */
public record Rule(String reason, String description, About about, Condition deletableWhen) {
    public enum About {
        /** The job's status, updatedAt or namespaceId, which the watch's notes have too. */
        NOTED_COLUMNS,
        /** Any other column of the job. */
        ROW,
        /** The job's documents. Only a statement that starts after the job is locked sees them all. */
        DOCUMENTS,
        /** What our own tables say of the job. */
        OUR_TABLES,
        /** The state of its namespace and organization. */
        OWNERS,
        /** The ids of those two, and nothing else. What a scan found true of them stays true. */
        OWNER_IDS
    }
}
