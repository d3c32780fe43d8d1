package ingestgc.safety;

import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import java.time.Duration;
import java.util.List;

/** Reads the names and the replication lag of the replicas that are connected to the database server. */
public final class Replicas {
    /**
     * An SQL fragment that selects the replicas from {@code pg_stat_replication}, excluding the storage service of the
     * hosting provider Neon. That service appears as a replica but reports the progress of archiving as its replay
     * position, so it would always seem to lag by minutes.
     */
    private static final String REPLICAS = "pg_stat_replication where application_name <> 'walproposer'";

    private Replicas() {}

    /**
     * Returns a finding if the role lacks {@code pg_read_all_stats}. Without that grant, every replica's lag reads as
     * null, which could be mistaken for no lag.
     */
    public static List<Finding> findings(SqlExecutor db) {
        return Sql.of("""
                select 'grants' as check, 'grant pg_read_all_stats to ' || role || ';' as fix,
                       'max-replica-lag is set, but ' || role
                           || ' cannot see replica lag without pg_read_all_stats' as problem
                from quote_ident(current_user) role where not pg_has_role('pg_read_all_stats', 'usage')
                """).list(db, Finding.class);
    }

    /**
     * Returns the name, address and state of each connected replica. Base backups and other clients that stream the WAL
     * without replaying it are excluded.
     */
    public static List<String> names(SqlExecutor db) {
        return Sql.of("""
                select concat(application_name, ' at ', coalesce(host(client_addr), 'a socket'), ' (', state, ')')
                from {replicas} and replay_lsn is not null order by 1
                """).with("replicas", Sql.of(REPLICAS)).list(db, String.class);
    }

    /**
     * Returns the largest replay lag among the replicas, or zero if none is behind. Replicas that have caught up are
     * excluded, because PostgreSQL continues to report their last lag for a while.
     */
    public static Duration lag(SqlExecutor db) {
        return Duration.ofMillis(Sql.of("""
                select coalesce(extract(epoch from max(replay_lag)) * 1000, 0)::bigint
                from {replicas} and replay_lsn < pg_current_wal_flush_lsn()
                """).with("replicas", Sql.of(REPLICAS)).one(db, Long.class));
    }
}
