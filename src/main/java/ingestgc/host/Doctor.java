package ingestgc.host;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Limits;
import ingestgc.db.Migrations;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import java.util.ArrayList;
import java.util.List;

/** The checks of {@link Safety}, and those that are worth a person's time but not every run's. */
public final class Doctor {
    /** The names of the checks, in the order in which they are shown. */
    public static final List<String> CHECKS = List.of(
            "connection", "tls", "server version", "schema", "grants", "row-level security", "foreign keys", "index");

    public record Server(String version, String role, String database, boolean readOnly) {}

    private Doctor() {}

    public static Server server(Database db) {
        return db.pool().transaction(Limits.BRIEF, tx -> Sql.of("""
                select current_setting('server_version') as version, current_user::text as role,
                       current_database()::text as database,
                       pg_is_in_recovery() or current_setting('default_transaction_read_only')::boolean as read_only
                """).one(tx, Server.class));
    }

    public static List<Finding> findings(Database db, Server server) {
        List<Finding> findings = new ArrayList<>(Safety.findings(db, true));
        if (server.readOnly()) {
            findings.add(new Finding(
                    "connection", "the session is read-only, so only a dry run works", "-- Connect to the primary."));
        }
        if (findings.stream().noneMatch(finding -> finding.check().equals("schema"))) {
            findings.addAll(Doctor.indexes(db));
        }
        try {
            Migrations.isReadable(db);
        } catch (DatabaseException e) {
            findings.add(new Finding("schema", String.valueOf(e.getMessage()), "-- No SQL mends this."));
        }
        return findings;
    }

    /** Without the one on documents, every window and every deleted job reads that whole table. */
    private static List<Finding> indexes(Session tx) {
        return Sql.of("""
                select 'index' as check, concat('no index on ', tab, ' starts with ', col) as problem,
                       concat('create index concurrently on public.', tab, ' ("', col, '");') as fix
                from (values ('ingest_job', 'id'), ('document', 'ingestJobId')) needed (tab, col)
                where not exists (
                    select from pg_class c
                    join pg_namespace s on s.oid = c.relnamespace and s.nspname = 'public'
                    join pg_index i on i.indrelid = c.oid and i.indisvalid and i.indpred is null
                    join pg_class ic on ic.oid = i.indexrelid
                    join pg_am am on am.oid = ic.relam and am.amname = 'btree'
                    join pg_attribute a on a.attrelid = c.oid and a.attnum = i.indkey[0]
                    where c.relname = tab and a.attname = col)
                """).list(tx, Finding.class);
    }
}
