package ingestgc.host;

import static java.util.stream.Collectors.joining;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Mode;
import ingestgc.db.Transaction;
import java.util.ArrayList;
import java.util.List;

/** What must hold before anything is deleted. */
public final class Safety {
    /** The outbox makes event ids with {@code gen_random_uuid()}. */
    private static final int OLDEST_SERVER = 13;

    private Safety() {}

    /** Refuses a database that is unsafe or unsuitable. Without {@code writing}, a read-only role passes. */
    public static void require(Database db, boolean writing) {
        refuse(findings(db, writing));
    }

    public static void refuse(List<Finding> findings) {
        if (!findings.isEmpty()) {
            throw new DatabaseException(
                    Fault.UNSUITABLE,
                    findings.stream().map(Finding::problem).collect(joining("; "))
                            + ". `ingest-gc doctor` prints the SQL that mends this");
        }
    }

    public static List<Finding> findings(Database db, boolean writing) {
        List<Finding> findings = db.transaction(Mode.BRIEF, tx -> {
            List<Finding> found = new ArrayList<>(Grants.onSchemas(tx, writing));
            found.addAll(Grants.onHostTables(tx, writing));
            found.addAll(server(tx));
            return found;
        });
        if (findings.stream().noneMatch(finding -> finding.check().equals("schema"))) {
            findings.addAll(db.transaction(Mode.BRIEF, Safety::foreignKeys));
        }
        return findings;
    }

    private static List<Finding> server(Transaction tx) {
        return tx.list(
                "select current_setting('server_version') as version"
                        + " where current_setting('server_version_num')::int < ?",
                row -> new Finding(
                        "server version",
                        "PostgreSQL " + row.text("version") + " is older than " + OLDEST_SERVER,
                        "-- Upgrade the server."),
                OLDEST_SERVER * 10_000);
    }

    private record Key(String table, String name, boolean documents, boolean enforced) {}

    /**
     * A document's insert locks its job through the foreign key, and that lock is how we notice it. Any other table
     * that references jobs would be emptied, or would block, behind a rule that knows nothing of it.
     */
    private static List<Finding> foreignKeys(Transaction tx) {
        List<Key> keys = tx.list(
                """
                select format('%I.%I', s.nspname, child.relname) as child, quote_ident(k.conname) as name,
                       (s.nspname, child.relname, cardinality(k.conkey), a.attname, target.attname)
                           = ('public', 'document', 1, 'ingestJobId', 'id') as documents,
                       (select bool_and(t.tgenabled in ('O', 'A')) from pg_trigger t where t.tgconstraint = k.oid)
                           and current_setting('session_replication_role') <> 'replica' as enforced
                from pg_class job
                join pg_namespace js on js.oid = job.relnamespace and js.nspname = 'public'
                join pg_constraint k on k.confrelid = job.oid and k.contype = 'f' and k.conparentid = 0
                join pg_class child on child.oid = k.conrelid
                join pg_namespace s on s.oid = child.relnamespace
                join pg_attribute a on a.attrelid = child.oid and a.attnum = k.conkey[1]
                join pg_attribute target on target.attrelid = job.oid and target.attnum = k.confkey[1]
                where job.relname = 'ingest_job'
                """, row -> new Key(row.text("child"), row.text("name"), row.is("documents"), row.is("enforced")));
        List<Finding> findings = new ArrayList<>();
        for (Key key : keys) {
            if (!key.documents()) {
                findings.add(new Finding(
                        "foreign keys",
                        "the unknown table " + key.table() + " references ingest_job through " + key.name(),
                        "-- Use an ingest-gc that knows this table. Only if its rows may outlive their jobs:\n"
                                + "-- alter table " + key.table() + " drop constraint " + key.name() + ";"));
            } else if (!key.enforced()) {
                findings.add(new Finding(
                        "foreign keys", "the foreign key from document to ingest_job is not enforced", """
alter table public.document enable trigger all;
alter table public.ingest_job enable trigger all;
-- And leave session_replication_role at its default."""));
            }
        }
        if (keys.stream().noneMatch(Key::documents)) {
            findings.add(new Finding(
                    "foreign keys",
                    "the foreign key from document to ingest_job is missing",
                    "alter table public.document add foreign key (\"ingestJobId\") references public.ingest_job"
                            + " on update cascade on delete cascade not valid;"));
        }
        return findings;
    }
}
