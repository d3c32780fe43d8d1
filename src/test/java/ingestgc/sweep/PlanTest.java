package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager.Window;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.fixture.HostDb;
import ingestgc.rule.Rules;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.jooq.JSON;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Runs our statements on 20,000 jobs, and checks how much of the two large tables their plans really read. */
class PlanTest extends Scenario {
    private final Rules rule = CollectTransactionTest.defaultRules(Instant.now());

    @ParameterizedTest
    @ValueSource(
            strings = {
                "fresh",
                "never taken",
                "taken when tiny",
                "taken when all were running",
                "taken when all were dead"
            })
    void noStatementReadsMoreThanItsShareWhateverTheStatistics(String statistics) {
        cli("migrate").ok();
        load(statistics);
        List<String> jobs = db.sql(
                "select id from ingest_job where \"namespaceId\" = 'n1' and id > 'j10000' order by id limit 100");

        Window window = new Window("j10000", "j10100", 100);
        db.sql("insert into ingest_gc.noted select id from ingest_job");
        JsonNode scan = plan(TransactionProfile.RANGE, Scan.select(rule, ScanKind.FULL, window));
        JsonNode noted = plan(TransactionProfile.RANGE, Scan.select(rule, ScanKind.CHANGES, window));

        for (JsonNode plan : List.of(scan, noted)) {
            List<JsonNode> reads = descend(plan.at("/0/Plan")).stream()
                    .filter(node -> node.path("Node Type").asString("").endsWith("Scan"))
                    .filter(node -> node.path("Relation Name").asString("").matches("ingest_job|document"))
                    .toList();
            assertThat(reads).isNotEmpty().allSatisfy(read -> {
                String leading = read.get("Relation Name").asString().equals("document")
                        ? "document_ingestJobId_"
                        : "ingest_job_pkey";
                assertThat(read.path("Index Name").asString(""))
                        .as(plan.toPrettyString())
                        .startsWith(leading);
                assertThat(read.has("Index Cond")).as(plan.toPrettyString()).isTrue();
                double rows = read.get("Actual Rows").asDouble()
                        + read.path("Rows Removed by Filter").asDouble(0);
                assertThat(rows * read.get("Actual Loops").asDouble())
                        .as(plan.toPrettyString())
                        .isLessThanOrEqualTo(200);
            });
        }

        // A block's plans cannot be explained, so this counts the rows and index entries that it read.
        Database database = database();
        Sql batch = CollectTransactionTest.runner(database, db)
                .statements(UUID.randomUUID(), CollectTransactionTest.batchOf(jobs));
        Sql read = Sql.of("""
                select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
                where relnamespace = 'public'::regnamespace and relname ~ '^(ingest_job|document)'""");
        long entries = database.transaction(TransactionProfile.BATCH, tx -> {
            long before = read.one(tx, Long.class);
            batch.run(tx);
            return read.one(tx, Long.class) - before;
        });
        assertThat(entries).isBetween(100L, 600L);
        assertThat(db.count("ingest_gc.collected_job")).isEqualTo(50);
    }

    private void load(String statistics) {
        db.sql("alter table ingest_job set (autovacuum_enabled = off); alter table document"
                + " set (autovacuum_enabled = off)");
        if (statistics.startsWith("taken")) {
            db.namespace("n2", "o1").jobs("a", statistics.endsWith("tiny") ? 2 : 2_000, "n2");
            db.sql("update ingest_job set status = 'PROCESSING', \"updatedAt\" = now();"
                    + HostDb.insertDocument("a00001"));
            db.sql(statistics.endsWith("dead") ? "analyze; delete from ingest_job" : "select");
            db.sql("analyze");
        }
        // Ids that differ only at their ends make the primary key deeper than the other indexes, and so seem dearer.
        db.sql("""
                insert into ingest_job (id, "namespaceId", payload, "createdAt", "updatedAt")
                select repeat('z', 200) || n, 'n1', '{}', now() + n * interval '1 s', now()
                from generate_series(1, 4000) n""");
        db.jobs("j", 20_000, "n1");
        // Under these statistics, the server's own checks of the foreign key would take many seconds.
        db.sql("""
                set session_replication_role = replica;
                insert into document (id, "ingestJobId", "namespaceId", source, "updatedAt")
                select id, id, 'n1', '{}', now() from ingest_job where id ~ '^j.*[02468]$';
                reset session_replication_role""");
        if (statistics.equals("fresh")) {
            db.sql("vacuum analyze");
        }
    }

    private JsonNode plan(TransactionProfile limits, Sql sql) {
        Sql explain = Sql.of("explain (analyze, format json) {sql}").with("sql", sql);
        return JsonMapper.shared()
                .readTree(transaction(limits, tx -> explain.one(tx, JSON.class)).data());
    }

    private static List<JsonNode> descend(JsonNode node) {
        List<JsonNode> nodes = new ArrayList<>(List.of(node));
        node.path("Plans").forEach(child -> nodes.addAll(descend(child)));
        return nodes;
    }
}
