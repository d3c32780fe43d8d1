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
     * The rows that a deletion rule examines: either the job, or the job's namespace and organization. The two kinds of
     * rule are checked by different statements of the transaction that deletes the job.
     */
    public enum About {
        /**
         * Marks a deletion rule that examines the job, such as "the job has no documents". The rule's SQL refers to the
         * job as {@code j}, and may look up related rows. The statement that deletes the job checks these rules.
         */
        JOB,
        /**
         * Marks a deletion rule that examines the job's namespace or organization, such as "the namespace is active".
         * The rule's SQL refers to the namespace as {@code n} and to the organization as {@code o}. A batch checks
         * these rules before it deletes jobs. It checks them again after it has locked the namespace and the
         * organization.
         */
        OWNERS
    }
}
