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
 * Distinguishes the real database from a clone, such as a staging copy, which must not send webhooks to real customers.
 *
 * <p>The table {@code ingest_gc.home} stores the real database's cluster id, database oid and known addresses. A
 * database is a clone if it does not match them. Restoring a dump changes the cluster id or the oid, whereas restoring
 * a snapshot changes only the address.
 */
public final class DatabaseIdentity {
    private static final Logger LOG = LoggerFactory.getLogger(DatabaseIdentity.class);
    private static final String MAY_BE_A_CLONE =
            " is not where the ingest_gc schema was created or adopted, so it may be a copy (a"
                    + " clone) that contains real customers' webhook endpoints";

    private DatabaseIdentity() {}

    /**
     * Returns a query for the cluster id and the oid of the current database. Neither value changes after a failover or
     * when the database is renamed. The cluster id is null if the current role may not read it.
     */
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
     * Returns a query for the addresses that identify this database, with one row for each host in the URL. Each row
     * holds two addresses, one with the URL's port and one with the server's own port, and a match on either is
     * sufficient. Adding a pooler on the same host changes only the URL's port, whereas a failover behind a proxy may
     * change only the server's port.
     *
     * <p>The part of the user name after the last dot is included as a Supabase project id, unless the whole name is an
     * existing role, such as {@code gc.admin}.
     *
     * @param onlyUrlPorts whether to use the port from the URL in place of the server's own port
     */
    private static Sql addresses(ConnectionSettings connection, boolean onlyUrlPorts) {
        record Host(String host, int port) {}
        List<Host> hosts = connection.hosts().stream()
                .map(address -> new Host(normalisedHost(address), address.getPort()))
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

    /**
     * Returns the host name in a normalised form, so that equivalent names compare equal. This includes removing the
     * {@code -pooler} suffix by which the name of Neon's connection pooler differs from that of its database.
     */
    private static String normalisedHost(InetSocketAddress address) {
        return address.getHostString()
                .toLowerCase(Locale.ROOT)
                .replaceFirst("\\.$", "")
                .replaceFirst("^([^.]+)-pooler\\.", "$1.")
                .replaceFirst("^(127\\.0\\.0\\.1|\\[::1])$", "localhost");
    }

    /**
     * Records the current database as the real database rather than a clone, and adds the addresses of
     * {@code connection} to its known addresses. Returns true if the cluster id or database oid differs from the stored
     * value, in which case the previously known addresses are discarded.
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

    /**
     * Returns whether the database is a clone, meaning that its cluster id, oid or address differs from the stored
     * identity of the real database. If the URL lists several hosts, all of them must be known. The result does not
     * depend on which host responds, so a failover does not change it.
     */
    static boolean isClone(SqlExecutor db, ConnectionSettings connection) {
        Sql unknownHosts = Sql.of("select 1 from ingest_gc.home, ({addresses}) hosts where not names && addresses")
                .with("addresses", addresses(connection, connection.hosts().size() > 1));
        return Sql.of("select not {sameCluster} or exists ({unknownHosts})")
                .with("sameCluster", sameCluster(db))
                .with("unknownHosts", unknownHosts)
                .one(db, Boolean.class);
    }

    /**
     * Returns whether the database is a clone, given that its {@code ingest_gc} schema is at {@code version}. Version 3
     * stores no addresses, so only the cluster id and database oid are compared. Earlier versions store no identity, so
     * the result is false.
     */
    static boolean isClone(SqlExecutor db, ConnectionSettings connection, int version) {
        return version > 3 ? isClone(db, connection) : version == 3 && !isSameCluster(db);
    }

    public static void requireReal(Database db) {
        requireReal(db, Migrations.LATEST);
    }

    public static void requireReal(Database db, int version) {
        if (isClone(db, db.pool().settings(), version)) {
            throw DatabaseException.unsuitable(db.pool().settings().describe() + MAY_BE_A_CLONE
                    + ": add `--webhooks off` if it is a clone, or run `ingest-gc migrate --adopt` if it is"
                    + " the real database");
        }
    }

    /**
     * Logs which database a command is about to change. If {@code checkForClone} is true and the database is a clone,
     * logs a warning instead. The check requires the {@code ingest_gc} schema to exist.
     */
    public static void announce(Database db, boolean checkForClone) {
        if (!(checkForClone && warnIfClone(db))) {
            LOG.info("working on {}", db.pool().settings().describe());
        }
    }

    /** Logs a warning and returns true if the database appears to be a clone of the real database. */
    public static boolean warnIfClone(Database db) {
        boolean clone = isClone(db, db.pool().settings());
        if (clone) {
            LOG.warn("{}{}", db.pool().settings().describe(), MAY_BE_A_CLONE);
        }
        return clone;
    }
}
