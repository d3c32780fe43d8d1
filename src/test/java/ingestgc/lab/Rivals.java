package ingestgc.lab;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What the jar is measured against, in bare JDBC. None is safe. Arguments: a page size and a URL. */
public final class Rivals {
    private static final String FROM = "ingest_job j, namespace n, organization o";
    private static final String RULE = """
            n.id = j."namespaceId" and o.id = n."organizationId" and n.status = 'ACTIVE' and o.status = 'ACTIVE'
            and j.status in ('COMPLETED', 'FAILED', 'CANCELLED')
                and j."updatedAt" < now() at time zone 'UTC' - interval '1 day'
            and not exists (select from document d where d."ingestJobId" = j.id)
            """;
    private static final String DELETE = "delete from ingest_job j using namespace n, organization o where " + RULE;

    static final String ANTI_JOIN = "select j.id from " + FROM + " where " + RULE;

    /** One statement that deletes everything and lowers the counters. */
    private static final String FLOOR = """
            with gone as (%s returning n.id as n, o.id as o),
            namespaces as (update namespace set "totalIngestJobs" = "totalIngestJobs" - jobs,
                "updatedAt" = now() at time zone 'UTC'
                           from (select n, count(*) as jobs from gone group by n) counted where id = n)
            update organization set "totalIngestJobs" = "totalIngestJobs" - jobs
            from (select o, count(*) as jobs from gone group by o) counted where id = o
            """.formatted(DELETE);

    /** The same, and it stores each job as JSON under an index. */
    static final String FLOOR_WITH_COPIES = "create table copies (id text primary key, job jsonb);"
            + FLOOR.replace(
                    "o.id as o),",
                    "o.id as o, j.id as job, to_jsonb(j) as copy), kept as (insert into copies select job, copy"
                            + " from gone),");

    private Rivals() {}

    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection(args[1])) {
            cron(connection, Integer.parseInt(args[0]));
        }
    }

    /** The algorithm of the host's cron, whose pages are of 100: a transaction for each namespace of each page. */
    private static void cron(Connection connection, int pageSize) throws SQLException {
        connection.setAutoCommit(false);
        PreparedStatement scan = connection.prepareStatement("select j.id, n.id, o.id from " + FROM + " where " + RULE
                + " and j.id > ? order by j.id limit " + pageSize);
        PreparedStatement delete = connection.prepareStatement(DELETE + " and j.id = any(?) and n.id = ?");
        String lower = " set \"totalIngestJobs\" = \"totalIngestJobs\" - ?";
        List<PreparedStatement> counters = List.of(
                connection.prepareStatement(
                        "update namespace" + lower + ", \"updatedAt\" = now() at time zone 'UTC' where id = ?"),
                connection.prepareStatement("update organization" + lower + " where id = ?"));
        String after = "";
        Map<List<String>, List<String>> page = new LinkedHashMap<>();
        do {
            page.clear();
            scan.setString(1, after);
            try (ResultSet rows = scan.executeQuery()) {
                while (rows.next()) {
                    after = rows.getString(1);
                    page.computeIfAbsent(List.of(rows.getString(2), rows.getString(3)), owners -> new ArrayList<>())
                            .add(after);
                }
            }
            for (Map.Entry<List<String>, List<String>> group : page.entrySet()) {
                delete.setObject(1, group.getValue().toArray(String[]::new));
                delete.setString(2, group.getKey().get(0));
                int deleted = delete.executeUpdate();
                for (int i = 0; i < counters.size(); i++) {
                    counters.get(i).setInt(1, deleted);
                    counters.get(i).setString(2, group.getKey().get(i));
                    counters.get(i).executeUpdate();
                }
                connection.commit();
            }
        } while (!page.isEmpty());
    }
}
