package ingestgc.safety;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Duration;
import java.util.List;

/** The replicas that are connected to this server. */
public final class Replicas {
    /** Neon's storage is listed as a replica, whose replay position says how far it has been archived, minutes ago. */
    private static final String REPLICAS = "pg_stat_replication where application_name <> 'walproposer'";

    private Replicas() {}

    /** Without the grant, every replica's lag reads as null, which must not be taken for no lag. */
    public static List<Finding> findings(SqlExecutor db) {
        return Sql.of("""
                select 'grants' as check, 'grant pg_read_all_stats to ' || role || ';' as fix,
                       'max-replica-lag is set, but ' || role
                           || ' cannot see replica lag without pg_read_all_stats' as problem
                from quote_ident(current_user) role where not pg_has_role('pg_read_all_stats', 'usage')
                """).list(db, Finding.class);
    }

    /** A base backup or a reader of the log is listed there too, and replays nothing. */
    public static List<String> names(SqlExecutor db) {
        return Sql.of("""
                select concat(application_name, ' at ', coalesce(host(client_addr), 'a socket'), ' (', state, ')')
                from {replicas} and replay_lsn is not null order by 1
                """).with("replicas", Sql.of(REPLICAS)).list(db, String.class);
    }

    /** A replica that has caught up goes on showing its last lag for a while, so it is left out. */
    public static Duration lag(SqlExecutor db) {
        return Duration.ofMillis(Sql.of("""
                select coalesce(extract(epoch from max(replay_lag)) * 1000, 0)::bigint
                from {replicas} and replay_lsn < pg_current_wal_flush_lsn()
                """).with("replicas", Sql.of(REPLICAS)).one(db, Long.class));
    }
}
