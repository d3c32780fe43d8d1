package ingestgc.rule;

import org.jooq.Condition;

/**
 * One condition that a job must meet before it is deleted.
 *
 * @param reason the short name that {@code explain} gives a job which fails it
 * @param description the sentence that {@code explain} prints beside that
 * @param deletableWhen a condition on the job j, or else on its namespace n and organization o. If it is false or SQL
 *     NULL, the job is kept.
 */
public record Rule(String reason, String description, About about, Condition deletableWhen) {
    /** What the condition reads. */
    public enum About {
        /** The job j, and whatever can be looked up by its columns. The DELETE checks it. */
        JOB,
        /** Its namespace n and its organization o. A batch checks it before it deletes, and again under their locks. */
        OWNERS
    }
}
