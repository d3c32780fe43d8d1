package ingestgc.db;

/** Tells the database that our schema was made in from a copy of it, which must not speak to real customers. */
public final class Home {
    private Home() {}

    /** Both survive a failover and a renaming. Neither survives a dump. */
    private static Sql here(Session db) {
        boolean visible = Sql.of("select has_function_privilege('pg_control_system()', 'execute')")
                .one(db, Boolean.class);
        return Sql.of(
                        "select {cluster} as cluster, oid as database from pg_database where datname = current_database()")
                .with("cluster", Sql.of(visible ? "(pg_control_system()).system_identifier::text" : "null::text"));
    }

    public static void adopt(Session db) {
        Sql.of("""
                insert into ingest_gc.home (cluster, database) {here}
                on conflict (singleton) do update set cluster = excluded.cluster, database = excluded.database
                """).with("here", here(db)).run(db);
    }

    public static void require(Session db) {
        int same = Sql.of("""
                select 1 from ingest_gc.home, ({here}) here
                where home.database = here.database and (home.cluster = here.cluster) is not false
                """).with("here", here(db)).run(db);
        if (same == 0) {
            throw new DatabaseException(
                    Fault.UNSUITABLE,
                    "the ingest_gc schema was made in another database, so this one may be a copy that holds real"
                            + " customers' endpoints: set `webhooks: off` for a copy, or run `ingest-gc migrate --adopt` after a real move");
        }
    }
}
