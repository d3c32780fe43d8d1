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

/** Checks that the database server, Agentset's schema and the role's privileges allow jobs to be deleted safely. */
public final class SafetyChecks {
    /**
     * A query that returns a finding if the server is older than PostgreSQL 13. That version added
     * {@code gen_random_uuid()}, which ingest-gc uses to generate the ids of webhook events.
     */
    private static final Sql OLD_SERVER = Sql.of("""
            select 'server-version' as check, '-- Upgrade the server.' as fix,
                   concat('PostgreSQL ', current_setting('server_version'), ' is older than 13') as problem
            where current_setting('server_version_num')::int < 130000
            """);

    private SafetyChecks() {}

    /**
     * Runs all safety checks and returns the role's grants, or throws an exception if the database is unsafe or
     * unsuitable. If {@code writing} is false, read privileges are sufficient.
     */
    public static Grants require(Database db, boolean writing) {
        Grants grants = Grants.of(db);
        refuse(findings(db, grants, writing));
        return grants;
    }

    /**
     * Runs the safety checks for a read-only command that looks up what happened to a job. Throws an exception for
     * problems that would make the lookup's result wrong, such as missing grants or row-level security. Other problems,
     * such as a missing foreign key, matter only when jobs are deleted, and are returned instead.
     */
    public static List<Finding> requireReadable(Database db, Grants grants) {
        Map<Boolean, List<Finding>> unsafe = findings(db, grants, false).stream()
                .collect(partitioningBy(finding -> Set.of(Check.FOREIGN_KEYS, Check.INDEX, Check.REWRITE_RULES)
                        .contains(finding.check())));
        refuse(unsafe.getOrDefault(false, List.of()));
        return unsafe.getOrDefault(true, List.of());
    }

    /**
     * Runs the safety checks for {@code restore}, and throws an exception if any fails. There are fewer checks than in
     * {@link #require}, because {@code restore} deletes no jobs and does not evaluate the rules that select them.
     */
    public static void requireRestorable(Database db, boolean writing) {
        Grants grants = Grants.of(db);
        List<Finding> findings = new ArrayList<>(Grants.missingSchemaPrivileges(db, writing));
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

    /**
     * Throws an exception if the database is not Agentset's. Call this method before creating or changing anything in
     * the database.
     */
    public static void requireAgentset(Database db) {
        if (Grants.of(db).lacksJobs()) {
            throw DatabaseException.unsuitable(db.pool().settings().describe()
                    + " lacks Agentset's table ingest_job: point DATABASE_URL at Agentset's database");
        }
    }

    /** Throws an exception if row-level security could hide rows of the given tables from the role. */
    public static void requireVisible(SqlExecutor db, Table<?>... tables) {
        refuse(SchemaHazards.hiddenRows(tables).list(db, Finding.class));
    }

    public static void refuse(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw refusal(findings.stream().map(Finding::problem).distinct().collect(joining("; ")));
        }
    }

    /**
     * Throws an exception if {@code findings} is not empty. The message lists the problems and the SQL that fixes them.
     */
    public static void refuseWithFixes(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw DatabaseException.unsuitable(
                    findings.stream().map(Finding::problem).collect(joining("; "))
                            + ". As an administrator, run: "
                            + findings.stream().map(Finding::fix).distinct().collect(joining(" ")));
        }
    }

    public static DatabaseException refusal(String problems) {
        return DatabaseException.unsuitable(problems + ". `ingest-gc doctor` shows how to fix this");
    }

    public static List<Finding> findings(Database db, Grants grants, boolean writing) {
        List<Finding> findings = new ArrayList<>(Grants.missingSchemaPrivileges(db, writing));
        findings.addAll(
                writing ? grants.lacking(Permission.READ, Permission.COLLECT) : grants.lacking(Permission.READ));
        findings.addAll(OLD_SERVER.list(db, Finding.class));
        if (canCheckHazards(findings)) {
            findings.addAll(SchemaHazards.ALL.list(db, Finding.class));
        }
        return findings;
    }

    /**
     * Returns whether the {@link SchemaHazards} queries can run, given the findings of the earlier checks. The queries
     * cannot run if the server is too old, if Agentset's tables are not as expected, or if the role may not use
     * Agentset's schema.
     */
    public static boolean canCheckHazards(List<Finding> findings) {
        return findings.stream()
                .map(Finding::check)
                .noneMatch(Set.of(Check.SCHEMA, Check.SERVER_VERSION, Check.SCHEMA_USAGE)::contains);
    }
}
