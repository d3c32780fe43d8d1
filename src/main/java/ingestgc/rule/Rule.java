package ingestgc.rule;

import org.jooq.Condition;

/**
 * One condition that a job must meet before it is deleted.
 *
 * @param reason what {@code explain} calls a job that fails it
 * @param wording the same for a person
 * @param condition over the job j, or else over its namespace n and organization o
 */
public record Rule(String reason, String wording, About about, Condition condition) {
    public enum About {
        /** The job's own row, which a lock on it keeps as it is. */
        ROW,
        /** The job's documents. Only a statement that starts after the job is locked sees them all. */
        DOCUMENTS,
        /** What our own tables say of the job. */
        RECORDS,
        /** The state of its namespace and organization. */
        OWNERS,
        /** The ids of those two, and nothing else. What a scan found true of them stays true. */
        OWNER_IDS
    }
}
