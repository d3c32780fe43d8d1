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
    /**
     * The subject of a rule's SQL condition: either the job, or its namespace and organization. The subject determines
     * at which point in a deletion the condition is checked.
     */
    public enum About {
        /**
         * The rule's SQL condition refers to the job (alias {@code j}) and to any rows that can be looked up from its
         * columns. The statement that deletes the job checks the condition.
         */
        JOB,
        /**
         * The rule's SQL condition refers to the job's namespace (alias {@code n}) and organization (alias {@code o}).
         * The transaction that deletes the job checks the condition before deleting, and again after locking those two
         * rows.
         */
        OWNERS
    }
}
