package ingestgc.safety;

import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.partitioningBy;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.safety.Finding.Check;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jooq.Table;

/** What must hold before anything is deleted. */
public final class SafetyChecks {
    /** The outbox makes event ids with {@code gen_random_uuid()}. */
    private static final Sql OLD_SERVER = Sql.of("""
            select 'server-version' as check, '-- Upgrade the server.' as fix,
                   concat('PostgreSQL ', current_setting('server_version'), ' is older than 13') as problem
            where current_setting('server_version_num')::int < 130000
            """);

    private SafetyChecks() {}

    /** Refuses a database that is unsafe or unsuitable. Without {@code writing}, a read-only role passes. */
    public static Grants require(Database db, boolean writing) {
        Grants grants = Grants.of(db);
        refuse(findings(db, grants, writing));
        return grants;
    }

    /**
     * For a question about the past: refuses only what would make the answer wrong, and returns what makes deleting
     * unsafe.
     */
    public static List<Finding> requireReadable(Database db, Grants grants) {
        Map<Boolean, List<Finding>> unsafe = findings(db, grants, false).stream()
                .collect(partitioningBy(finding -> Set.of(Check.FOREIGN_KEYS, Check.INDEX, Check.REWRITE_RULES)
                        .contains(finding.check())));
        refuse(unsafe.getOrDefault(false, List.of()));
        return unsafe.getOrDefault(true, List.of());
    }

    /** The same as {@link #require} for {@code restore}, which deletes nothing and reads none of the rules' columns. */
    public static void requireRestorable(Database db, boolean writing) {
        Grants grants = Grants.of(db);
        List<Finding> findings = new ArrayList<>(Grants.onSchemas(db, writing));
        findings.addAll(
                writing
                        ? grants.lacking(Permission.FIND_RESTORABLE, Permission.RESTORE)
                        : grants.lacking(Permission.FIND_RESTORABLE));
        findings.addAll(
                canCheckHazards(findings)
                        ? SchemaHazards.hiddenRows(ORGANIZATION, NAMESPACE, JOB).list(db, Finding.class)
                        : List.of());
        refuse(findings);
    }

    /** Refuses a database that is not Agentset's, before anything is created or changed in it. */
    public static void requireAgentset(Database db) {
        if (Grants.of(db).lacksJobs()) {
            throw DatabaseException.unsuitable(db.pool().settings().describe()
                    + " lacks Agentset's table ingest_job: point DATABASE_URL at Agentset's database");
        }
    }

    /** For work that needs only that row-level security hides nothing in these tables. */
    public static void requireVisible(SqlExecutor db, Table<?>... tables) {
        refuse(SchemaHazards.hiddenRows(tables).list(db, Finding.class));
    }

    public static void refuse(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw refusal(findings.stream().map(Finding::problem).distinct().collect(joining("; ")));
        }
    }

    /** Refuses if there are findings, with the SQL that fixes them in the message. */
    public static void refuseWithFixes(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw DatabaseException.unsuitable(
                    findings.stream().map(Finding::problem).collect(joining("; "))
                            + ". As an administrator, run: "
                            + findings.stream().map(Finding::fix).distinct().collect(joining(" ")));
        }
    }

    public static DatabaseException refusal(String problems) {
        return DatabaseException.unsuitable(problems + ". `ingest-gc doctor` says what to do about it");
    }

    public static List<Finding> findings(Database db, Grants grants, boolean writing) {
        List<Finding> findings = new ArrayList<>(Grants.onSchemas(db, writing));
        findings.addAll(
                writing ? grants.lacking(Permission.READ, Permission.COLLECT) : grants.lacking(Permission.READ));
        findings.addAll(OLD_SERVER.list(db, Finding.class));
        if (canCheckHazards(findings)) {
            findings.addAll(SchemaHazards.ALL.list(db, Finding.class));
        }
        return findings;
    }

    /** The schema's hazards can be read only if all its tables exist and can be named, and the server is new enough. */
    public static boolean canCheckHazards(List<Finding> findings) {
        return findings.stream()
                .map(Finding::check)
                .noneMatch(Set.of(Check.SCHEMA, Check.SERVER_VERSION, Check.SCHEMA_USAGE)::contains);
    }
}
