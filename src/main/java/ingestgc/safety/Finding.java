package ingestgc.safety;

import ingestgc.db.Labelled;

/**
 * A problem that a safety check found in the database.
 *
 * @param fix the SQL that fixes the problem, or advice in an SQL comment if no statement can fix it
 */
public record Finding(Check check, String problem, String fix) {
    public enum Check implements Labelled {
        CONNECTION("connection"),
        SERVER_VERSION("server version"),
        SCHEMA("schema"),
        /** The role lacks {@code USAGE} on Agentset's schema, so its queries cannot refer to Agentset's tables. */
        SCHEMA_USAGE("grants"),
        GRANTS("grants"),
        ROW_LEVEL_SECURITY("row-level security"),
        FOREIGN_KEYS("foreign keys"),
        INDEX("index"),
        REWRITE_RULES("rewrite rules");

        /** The name of the check in the output of {@code doctor}. */
        public final String title;

        Check(String title) {
            this.title = title;
        }
    }
}
