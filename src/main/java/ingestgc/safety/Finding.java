package ingestgc.safety;

import ingestgc.db.Labelled;

/** Something wrong with the database, and the SQL that fixes it, or an SQL comment where no statement can. */
public record Finding(Check check, String problem, String fix) {
    public enum Check implements Labelled {
        CONNECTION("connection"),
        SERVER_VERSION("server version"),
        SCHEMA("schema"),
        /** The role may not use Agentset's schema, and so cannot even name its tables. */
        SCHEMA_USAGE("grants"),
        GRANTS("grants"),
        ROW_LEVEL_SECURITY("row-level security"),
        FOREIGN_KEYS("foreign keys"),
        INDEX("index"),
        REWRITE_RULES("rewrite rules");

        /** As {@code doctor} shows it. */
        public final String title;

        Check(String title) {
            this.title = title;
        }
    }
}
