package ingestgc.schema;

import static org.jooq.impl.DSL.selectOne;

import ingestgc.connect.ConnectionSettings;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import org.jooq.Condition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells the real database from a clone of it, which must not send webhooks to real customers. The real one has the
 * cluster id, the database oid and one of the addresses that were adopted. A dump changes the first two, and a snapshot
 * changes only the address.
 */
public final class DatabaseIdentity {
    private static final Logger LOG = LoggerFactory.getLogger(DatabaseIdentity.class);
    private static final String MAY_BE_A_CLONE = " is not where the ingest_gc schema was made or adopted,"
            + " so it may be a copy of the database, a clone that has real customers' endpoints";

    private DatabaseIdentity() {}

    /** The cluster id and the database oid, which both stay the same through a failover and a renaming. */
    private static Sql cluster(SqlExecutor db) {
        boolean visible = Sql.of("select has_function_privilege('pg_control_system()', 'execute')")
                .one(db, Boolean.class);
        return Sql.of("select {cluster} as cluster, oid as database from pg_database"
                        + " where datname = current_database()")
                .with("cluster", Sql.of(visible ? "(pg_control_system()).system_identifier::text" : "null::text"));
    }

    private static Condition sameCluster(SqlExecutor db) {
        return Sql.of("""
                exists (select from ingest_gc.home, ({here}) here
                        where home.database = here.database and (home.cluster = here.cluster) is not false)
                """).with("here", cluster(db)).asCondition();
    }

    private static boolean isSameCluster(SqlExecutor db) {
        return Sql.of(selectOne().where(sameCluster(db))).run(db) > 0;
    }

    /**
     * For each host of the URL, an array of two names, either of which identifies it. A pooler on the same host changes
     * the URL's port but not the server's own. A failover behind a proxy may do the opposite.
     *
     * <p>The end of the user's name is a Supabase project only if no role has the whole name, as gc.admin would.
     *
     * @param onlyUrlPorts whether to take each server's own port to be the one in the URL
     */
    private static Sql addresses(ConnectionSettings connection, boolean onlyUrlPorts) {
        record Host(String host, int port) {}
        List<Host> hosts = connection.hosts().stream()
                .map(address -> new Host(machine(address), address.getPort()))
                .toList();
        return Sql.of("""
                select array[concat_ws(' ', 'url', host || ':' || port || '/' || {database}, project, neon),
                             concat_ws(' ', 'server', host || ':' || {serverPort}, project, neon)] as names
                from {hosts} url, current_setting('neon.endpoint_id', true) neon,
                     (select case when not exists (select from pg_roles where rolname = {user})
                         then nullif({project}, '') end) p (project)
                """)
                .with("hosts", Sql.table(Host.class, hosts))
                .with("serverPort", Sql.of(onlyUrlPorts ? "port" : "current_setting('port')"))
                .with("database", connection.database())
                .with("user", connection.user())
                .with("project", connection.project());
    }

    /** Neon's pooler has the database's host name with a suffix. */
    private static String machine(InetSocketAddress address) {
        return address.getHostString()
                .toLowerCase(Locale.ROOT)
                .replaceFirst("\\.$", "")
                .replaceFirst("^([^.]+)-pooler\\.", "$1.")
                .replaceFirst("^(127\\.0\\.0\\.1|\\[::1])$", "localhost");
    }

    /**
     * Adds this address to the known ones. Returns true if the database has moved to another cluster, in which case the
     * other addresses are forgotten.
     */
    public static boolean adopt(SqlExecutor tx, ConnectionSettings connection) {
        boolean moved = !isSameCluster(tx);
        Sql.of("""
                insert into ingest_gc.home (cluster, database, addresses)
                select here.*, array(select unnest(names) from ({addresses}) hosts) from ({here}) here
                on conflict (singleton) do update set cluster = excluded.cluster, database = excluded.database,
                    addresses = array(select unnest(excluded.addresses)
                                      union select unnest(home.addresses) where not {moved})
                """)
                .with("here", cluster(tx))
                .with("addresses", addresses(connection, false))
                .with("moved", moved)
                .run(tx);
        Replication.advanceSequence(tx);
        return moved;
    }

    /** The verdict on a URL with several hosts does not depend on which of them answers, so no failover changes it. */
    static boolean isClone(SqlExecutor db, ConnectionSettings connection) {
        Sql unknownHosts = Sql.of("select 1 from ingest_gc.home, ({addresses}) hosts where not names && addresses")
                .with("addresses", addresses(connection, connection.hosts().size() > 1));
        return Sql.of("select not {sameCluster} or exists ({unknownHosts})")
                .with("sameCluster", sameCluster(db))
                .with("unknownHosts", unknownHosts)
                .one(db, Boolean.class);
    }

    /** The same for a schema of any version. Version 3 stored only the cluster, and earlier ones nothing. */
    static boolean isClone(SqlExecutor db, ConnectionSettings connection, int version) {
        return version > 3 ? isClone(db, connection) : version == 3 && !isSameCluster(db);
    }

    public static void requireReal(Database db) {
        requireReal(db, Migrations.LATEST);
    }

    public static void requireReal(Database db, int version) {
        if (isClone(db, db.pool().settings(), version)) {
            throw DatabaseException.unsuitable(db.pool().settings().describe() + MAY_BE_A_CLONE
                    + ": add `--webhooks off` for a clone, or run `ingest-gc migrate --adopt` if it is the real one");
        }
    }

    /**
     * Logs which database a command is about to change. If asked to check, it warns of a clone, which needs our schema.
     */
    public static void announce(Database db, boolean checkForClone) {
        if (!(checkForClone && warnIfClone(db))) {
            LOG.info("working on {}", db.pool().settings().describe());
        }
    }

    /** Returns whether it warned. */
    public static boolean warnIfClone(Database db) {
        boolean clone = isClone(db, db.pool().settings());
        if (clone) {
            LOG.warn("{}{}", db.pool().settings().describe(), MAY_BE_A_CLONE);
        }
        return clone;
    }
}
