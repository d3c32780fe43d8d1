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
 * Distinguishes the production database from a clone, such as a staging copy, which must not send webhooks to real
 * customers.
 *
 * <p>The table {@code ingest_gc.home} stores the production database's cluster id (PostgreSQL's system identifier),
 * database oid and known addresses. A database is a clone if it does not match them. All three are needed: a restored
 * dump has a different cluster id or oid, whereas a restored snapshot differs only in its address.
 */
public final class DatabaseIdentity {
    private static final Logger LOG = LoggerFactory.getLogger(DatabaseIdentity.class);
    private static final String MAY_BE_A_CLONE =
            " is not where the ingest_gc schema was created or adopted, so it may be a copy (a"
                    + " clone) that contains real customers' webhook endpoints";

    private DatabaseIdentity() {}

    /**
     * Returns a query for the cluster id (PostgreSQL's system identifier) and the oid of the current database. Neither
     * value changes after a failover or when the database is renamed. The cluster id is null if the current role may
     * not read it.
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
     * Returns a query for this database's network addresses. ingest-gc compares them with stored addresses to tell the
     * production database from a copy.
     *
     * <p>The query returns one row for each host in the connection URL. Each row gives the address twice: with the
     * URL's port, and with the port that the server listens on. One match is enough, because one port can change while
     * the other stays the same. For example, a new connection pooler changes only the URL's port. A failover behind a
     * proxy may change only the server's port.
     *
     * @param onlyUrlPorts whether to use the URL's port in place of the server's port
     */
    private static Sql addresses(ConnectionSettings connection, boolean onlyUrlPorts) {
        record Host(String host, int port) {}
        List<Host> hosts = connection.hosts().stream()
                .map(address -> new Host(normalisedHost(address), address.getPort()))
                .toList();
        // Supabase serves many databases at one address, and selects one by a user name of the form ROLE.PROJECT. The
        // project id is therefore part of the address. An ordinary role name can contain a dot too, as in "gc.admin".
        // If a role has the full user name, no project id is added.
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
     * Returns the host name in a normalised form, so that equivalent names compare equal. For example, Neon names a
     * database's connection pooler by adding {@code -pooler} to the database's host name, and this suffix is removed.
     */
    private static String normalisedHost(InetSocketAddress address) {
        return address.getHostString()
                .toLowerCase(Locale.ROOT)
                .replaceFirst("\\.$", "")
                .replaceFirst("^([^.]+)-pooler\\.", "$1.")
                .replaceFirst("^(127\\.0\\.0\\.1|\\[::1])$", "localhost");
    }

    /**
     * Marks the current database as the production database, rather than a copy. Stores the database's cluster id, oid
     * and network addresses in {@code ingest_gc.home}.
     *
     * <p>If the same database was already marked, its earlier addresses remain valid too. If a different database was
     * marked, the earlier addresses are discarded.
     *
     * @return true if a different database, or none, was marked before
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
     * Returns whether the database is a clone (a copy of the production database). It is a clone if its cluster id, oid
     * or address differs from those stored for the production database. If the URL lists several hosts, the address of
     * each must be among those stored. The result does not depend on which host responds, so a failover does not change
     * it.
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
     * Returns whether the database is a clone (a copy of the production database), using the information that
     * {@code version} of the {@code ingest_gc} schema stores. Version 3 stores the production database's cluster id and
     * oid but not its addresses, so addresses are not compared. Earlier versions store nothing to compare, so the
     * result is false.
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
     * Logs which database a command is about to change. If {@code checkForClone} is true and the database appears to be
     * a copy of the production database, logs a warning instead. Pass true only if the {@code ingest_gc} schema exists.
     */
    public static void announce(Database db, boolean checkForClone) {
        if (!(checkForClone && warnIfClone(db))) {
            LOG.info("working on {}", db.pool().settings().describe());
        }
    }

    /** Logs a warning and returns true if the database appears to be a copy of the production database. */
    public static boolean warnIfClone(Database db) {
        boolean clone = isClone(db, db.pool().settings());
        if (clone) {
            LOG.warn("{}{}", db.pool().settings().describe(), MAY_BE_A_CLONE);
        }
        return clone;
    }
}
