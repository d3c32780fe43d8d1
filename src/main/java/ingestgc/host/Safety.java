package ingestgc.host;

import static java.util.stream.Collectors.joining;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Declared;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import java.util.ArrayList;
import java.util.List;

/** What must hold before anything is deleted. */
public final class Safety {
    /** The outbox makes event ids with {@code gen_random_uuid()}. */
    private static final Sql OLD_SERVER = Sql.of("""
            select 'server version' as check, '-- Upgrade the server.' as fix,
                   concat('PostgreSQL ', current_setting('server_version'), ' is older than 13') as problem
            where current_setting('server_version_num')::int < 130000
            """);

    private Safety() {}

    /** Refuses a database that is unsafe or unsuitable. Without {@code writing}, a read-only role passes. */
    public static Grants require(Database db, boolean writing) {
        Grants grants = new Grants(db);
        refuse(findings(db, grants, writing));
        return grants;
    }

    /** Refuses a database that is not Agentset's, before anything is created or changed in it. */
    public static void requireAgentset(Database db) {
        if (new Grants(db).lacksJobs()) {
            throw DatabaseException.unsuitable(db.pool().settings().describe()
                    + "  lacks Agentset's table ingest_job: point DATABASE_URL at Agentset's database");
        }
    }

    /** For work that needs less: only that nothing in these tables is hidden. */
    public static void requireVisible(Session db, Declared... tables) {
        refuse(Hazards.hiddenRows(tables).list(db, Finding.class));
    }

    public static void refuse(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw refusal(findings.stream().map(Finding::problem).distinct().collect(joining("; ")));
        }
    }

    /** The same, with the SQL that mends it in the message. */
    public static void refuseWithFixes(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw DatabaseException.unsuitable(
                    findings.stream().map(Finding::problem).collect(joining("; "))
                            + ". As an administrator, run: "
                            + findings.stream().map(Finding::fix).distinct().collect(joining(" ")));
        }
    }

    public static DatabaseException refusal(String problems) {
        return DatabaseException.unsuitable(problems + ". `ingest-gc doctor` prints the SQL that mends this");
    }

    public static List<Finding> findings(Database db, Grants grants, boolean writing) {
        List<Finding> findings = new ArrayList<>(Grants.onSchemas(db, writing));
        findings.addAll(writing ? grants.lacking(Access.READ, Access.COLLECT) : grants.lacking(Access.READ));
        findings.addAll(OLD_SERVER.list(db, Finding.class));
        // Otherwise the tables cannot even be named.
        if (findings.stream()
                .allMatch(finding ->
                        finding.check().equals("grants") && !finding.problem().endsWith("schema public"))) {
            findings.addAll(Hazards.ALL.list(db, Finding.class));
        }
        return findings;
    }
}
