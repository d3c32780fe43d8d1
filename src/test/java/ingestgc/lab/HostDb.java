package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicInteger;

/** A database with the host's schema, and a superuser's session in it. */
public final class HostDb implements AutoCloseable {
    public static final String SECRET = "whsec_golden";

    /** The rows that have a copy, to follow FROM. */
    public static final String COPIES = "ingest_gc.collected_job where fields is not null";

    private static final AtomicInteger NAMES = new AtomicInteger();

    private static HostDb sharedAdmin;

    public final Postgres server;
    public final String name;
    private Connection connection;

    public HostDb(Postgres server, String name) {
        this.server = server;
        this.name = name;
    }

    public static HostDb create(Postgres server) {
        HostDb db = new HostDb(server, "template1").copy();
        db.sql(Programs.resource("host-schema.sql"));
        return db;
    }

    public HostDb copy() {
        close();
        HostDb copy = new HostDb(server, "host" + NAMES.incrementAndGet());
        admin("create database " + copy.name + " template " + name);
        return copy;
    }

    public void drop() {
        close();
        admin("drop database " + name + " with (force)");
    }

    /** A login costs as much as a statement, so the shared server's session stays open. */
    private static synchronized HostDb sharedAdmin() {
        if (sharedAdmin == null) {
            sharedAdmin = new HostDb(Postgres.shared(), "postgres");
        }
        return sharedAdmin;
    }

    private void admin(String sql) {
        if (Postgres.isShared(server)) {
            sharedAdmin().sql(sql);
            return;
        }
        try (HostDb admin = new HostDb(server, "postgres")) {
            admin.sql(sql);
        }
    }

    /** Another session, with a transaction open: the host in the middle of something. */
    public HostDb begin() {
        HostDb session = new HostDb(server, name);
        session.sql("begin");
        return session;
    }

    public String url() {
        return url("postgres", server.host, server.port);
    }

    public String url(String user) {
        return url(user, server.host, server.port);
    }

    /** Through a proxy or pooler on loopback. */
    public String url(int port) {
        return url("postgres", "127.0.0.1", port);
    }

    private String url(String user, String host, int port) {
        String password = URLEncoder.encode(Postgres.PASSWORD, UTF_8).replace("%2B", "+");
        return "postgresql://" + user + ":" + password + "@" + host + ":" + port + "/" + name;
    }

    public String jdbcUrl() {
        return "jdbc:postgresql://" + server.host + ":" + server.port + "/" + name + "?user=postgres&password="
                + URLEncoder.encode(Postgres.PASSWORD, UTF_8);
    }

    /** The rows of the first result, each with its columns joined by spaces. */
    public List<String> sql(String sql, Object... binds) {
        return unchecked(() -> query(sql, binds));
    }

    public synchronized List<String> query(String sql, Object... binds) throws SQLException {
        if (connection == null || connection.isClosed()) {
            connection = DriverManager.getConnection(jdbcUrl());
        }
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < binds.length; i++) {
                statement.setObject(i + 1, binds[i]);
            }
            List<String> rows = new ArrayList<>();
            ResultSet result = statement.execute() ? statement.getResultSet() : null;
            while (result != null && result.next()) {
                StringJoiner row = new StringJoiner(" ");
                for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
                    row.add(result.getString(i));
                }
                rows.add(row.toString());
            }
            return rows;
        }
    }

    public long number(String sql, Object... binds) {
        return Long.parseLong(sql(sql, binds).get(0));
    }

    public long count(String from) {
        return number("select count(*) from " + from);
    }

    public HostDb namespace(String id, String organization) {
        sql("""
                insert into organization (id, name, slug) values (?, 'An organization', ?) on conflict do nothing;
                insert into namespace (id, "organizationId", name, slug, "updatedAt") values (?, ?, 'A namespace', ?, '2024-01-01')
                """, organization, organization, id, organization, id);
        return this;
    }

    /** Adds garbage: an old, empty, completed job. */
    public void job(String id, String namespace) {
        job(id, namespace, "COMPLETED", "30 days");
    }

    public void job(String id, String namespace, String status, String age) {
        insertJobs("select ?::text", id, namespace, status, age);
    }

    /** Adds garbage with the ids prefix00001, prefix00002 and so on. */
    public void jobs(String prefix, int count, String namespace) {
        insertJobs(
                "select ? || lpad(n::text, 5, '0') from generate_series(1, " + count + ") n",
                prefix,
                namespace,
                "COMPLETED",
                "30 days");
    }

    private void insertJobs(String ids, String bind, String namespace, String status, String age) {
        sql("""
                with added as (
                    insert into ingest_job (id, "namespaceId", "externalId", status, payload, "createdAt", "updatedAt")
                    select id, ?, 'x-' || id, ?::"IngestJobStatus", '{}', '2024-01-01', now() at time zone 'UTC' - ?::interval
                    from (%s) ids (id) returning id),
                counted as (
                    update namespace set "totalIngestJobs" = "totalIngestJobs" + (select count(*) from added)
                    where id = ? returning "organizationId")
                update organization set "totalIngestJobs" = "totalIngestJobs" + (select count(*) from added)
                where id = (table counted)
                """.formatted(ids), namespace, status, age, bind, namespace);
    }

    public static String insertDocument(String job) {
        return """
                insert into document (id, "ingestJobId", "namespaceId", source, "updatedAt")
                select gen_random_uuid(), id, "namespaceId", '{}', now() from ingest_job where id = '%s'
                """.formatted(job);
    }

    /** The host's own deletion, with its locks in its own order. */
    public static String deleteJob(String job) {
        return """
                with gone as (delete from ingest_job where id = '%s' returning "namespaceId"),
                counted as (update namespace set "totalIngestJobs" = "totalIngestJobs" - 1 where id = (table gone)
                            returning "organizationId")
                update organization set "totalIngestJobs" = "totalIngestJobs" - 1 where id = (table counted)
                """.formatted(job);
    }

    /** Adds an endpoint that hears of every deletion in the organization. */
    public void endpoint(String id, String organization, String url) {
        sql("""
                insert into "Webhook" (id, "organizationId", name, url, secret, triggers, "updatedAt")
                values (?, ?, 'An endpoint', ?, ?, '["document.ready", "ingest_job.deleted"]', now());
                update organization set "webhookEnabled" = true where id = ?
                """, id, organization, url, SECRET, organization);
    }

    /** Queues webhooks for an endpoint of o1, as if it had collected so many jobs of n1. */
    public void pendingDeliveries(String endpoint, int count) {
        pendingDeliveries(endpoint, count, 2);
    }

    /** The same with bodies of this size. */
    public void pendingDeliveries(String endpoint, int count, int bytes) {
        sql("""
                with events as (insert into ingest_gc.event (id, job_id, namespace_id, organization_id, body)
                                select gen_random_uuid(), n, 'n1', 'o1', rpad('{}', ?)
                                from generate_series(1, ?) n returning id)
                insert into ingest_gc.delivery (event_id, endpoint_id, ready) select id, ?, true from events""", bytes, count, endpoint);
    }

    public HostDb workload(int jobs, int namespaces, int emptyPerMille) {
        load(jobs, namespaces, emptyPerMille);
        sql("vacuum analyze");
        return this;
    }

    /** The same without taking statistics. */
    void load(int jobs, int namespaces, int emptyPerMille) {
        sql(Programs.resource("workload.sql")
                .replace(":jobs", "" + jobs)
                .replace(":namespaces", "" + namespaces)
                .replace(":empty_per_mille", "" + emptyPerMille)
                .replace("vacuum analyze;", ""));
    }

    public List<String> survivors() {
        return sql("select id from ingest_job order by id collate \"C\"");
    }

    /** Every counter that differs from its rows. */
    public List<String> drift() {
        return sql("""
                with actual as (
                    select n.id, n."organizationId", n."totalIngestJobs", count(j.id) as jobs
                    from namespace n left join ingest_job j on j."namespaceId" = n.id group by n.id)
                select id, "totalIngestJobs", jobs from actual where "totalIngestJobs" <> jobs
                union all
                select o.id, o."totalIngestJobs", coalesce(sum(jobs), 0)
                from organization o left join actual on "organizationId" = o.id
                group by o.id having o."totalIngestJobs" <> coalesce(sum(jobs), 0)
                """);
    }

    @Override
    public synchronized void close() {
        if (connection != null) {
            unchecked(() -> {
                connection.close();
                return null;
            });
        }
    }
}
