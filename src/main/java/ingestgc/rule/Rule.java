package ingestgc.rule;

import org.jooq.Condition;

/**
 * One condition that a job must meet before it is deleted.
 *
 * @param reason the reason code that {@code explain} shows for a job that fails the condition
 * @param description the sentence that {@code explain} prints beside the reason code
 * @param deletableWhen an SQL condition on either the job (alias {@code j}) or its namespace and organization (aliases
 *     {@code n} and {@code o}). If the condition is false or null, the job is kept.
 */
public record Rule(String reason, String description, About about, Condition deletableWhen) {
    /** The rows that a rule's SQL condition refers to, which determine when the condition is checked. */
    public enum About {
        /**
         * The condition refers to the job (alias {@code j}) and to any rows that can be looked up from its columns. The
         * DELETE statement checks the condition.
         */
        JOB,
        /**
         * The condition refers to the job's namespace (alias {@code n}) and organization (alias {@code o}). A batch
         * checks the condition before deleting, and again after locking those two rows.
         */
        OWNERS
    }
}
