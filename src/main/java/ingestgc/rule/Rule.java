package ingestgc.rule;

import org.jooq.Condition;

/**
 * One condition that a job must meet before it is deleted.
 *
 * @param reason the short name that {@code explain} gives a job which fails it
 * @param description the sentence that {@code explain} prints beside that
 * @param deletableWhen a condition on the job j, or else on its namespace n and organization o. If it is null, the job
 *     is kept.
 */
public record Rule(String reason, String description, About about, Condition deletableWhen) {
    /** What the condition reads, which decides the statements that can check it. */
    public enum About {
        /** The job's status, updatedAt or namespaceId, which can also be checked against the watch's notes. */
        STATUS_AGE_OR_NAMESPACE,
        /** Any other column of the job. */
        OTHER_JOB_COLUMNS,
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
