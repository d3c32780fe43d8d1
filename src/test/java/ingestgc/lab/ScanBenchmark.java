package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.ServerCost;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The benchmark's cases in which little is garbage, so that finding it is the work. */
record ScanBenchmark(Bench bench, Figures figures) {
    private static final String DOCUMENTS = """
            insert into document (id, "ingestJobId", "namespaceId", source, "updatedAt")
            select id || n, id, "namespaceId", '{}', now() from ingest_job, generate_series(1, %s) n %s""";

    void hour() {
        HostDb table = bench.workload(1_000_000, 1_000, 1);
        String join = "Usual hour: one anti-join, ms";
        String scan = "Usual hour: a dry run's `sweepMillis`";
        String longest = "Usual hour: our longest transaction, ms";
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            Bench.collect(table, db -> {
                db.sql(Rivals.ANTI_JOIN);
                figures.add(join, Bench.millis(() -> db.sql(Rivals.ANTI_JOIN)));
                figures.add(scan, Bench.preview(db));
                Bench.run(db.url(), "migrate");
                try (Proxy proxy = new Proxy(bench.server())) {
                    figures.add(
                            "Usual hour: the whole process, ms",
                            Bench.millis(() -> Bench.run(db.url(proxy.port()), "sweep")));
                    figures.add(
                            longest,
                            proxy.traces().stream()
                                    .mapToDouble(trace -> (double) trace.took().toMillis())
                                    .max()
                                    .orElseThrow());
                }
            });
            Bench.collect(
                    table,
                    db -> figures.add(
                            "Usual hour: the cron's algorithm, ms", Bench.millis(() -> Bench.rival(db, "100"))));
        }
        table.drop();
        figures.atLeast(
                "Usual hour: the cron's algorithm ÷ the whole process",
                figures.ratio("Usual hour: the cron's algorithm, ms", "Usual hour: the whole process, ms"),
                1.3);
        figures.atMost("Usual hour: the scan ÷ one anti-join", figures.ratio(scan, join), 2);
        figures.atMost("Usual hour: longest statement in any run, ms", figures.worst(longest), 250);
    }

    void watch() {
        String watch = Programs.unchecked(() -> Files.readString(Path.of("sql/watch.sql")));
        for (int jobs : List.of(100_000, 2_000_000)) {
            HostDb db = bench.workload(jobs, 1_000, 0);
            String name = "100 changes in %,d jobs".formatted(jobs);
            Bench.run(db.url(), "sweep");
            for (int run = 0; run < Bench.SLOW_RUNS + Bench.RUNS; run++) {
                String mode = run < Bench.SLOW_RUNS ? ", full scan" : ", watched";
                if (run == Bench.SLOW_RUNS) {
                    db.sql(watch);
                    Bench.run(db.url(), "sweep");
                }
                db.sql("delete from document where id in (select id from document order by random() limit 100)");
                figures.add(
                        name + mode + ": buffers",
                        ServerCost.buffers(
                                db,
                                "",
                                () -> figures.add(
                                        name + mode + ": the whole process, ms",
                                        Bench.millis(() -> Bench.run(db.url(), "sweep")))));
                assertThat(db.number("select deleted from ingest_gc.run order by started_at desc limit 1"))
                        .isEqualTo(100);
                figures.add(name + mode + ": `sweepMillis`", (double)
                        db.number("select sweep_millis from ingest_gc.run order by started_at desc limit 1"));
            }
            db.drop();
        }
        String large = "100 changes in 2,000,000 jobs, ";
        figures.atMost(
                "Watch: buffers for 20 times the table",
                figures.ratio(large + "watched: buffers", "100 changes in 100,000 jobs, watched: buffers"),
                1.5);
        figures.atMost(
                "Watch: `sweepMillis` ÷ the full scan's",
                figures.ratio(large + "watched: `sweepMillis`", large + "full scan: `sweepMillis`"),
                0.2);
        hostsCost(watch);
    }

    /** The same transactions go to two databases by turns. */
    private void hostsCost(String watch) {
        HostDb plain = bench.workload(20_000, 1_000, 0);
        HostDb watched = plain.copy();
        watched.sql(watch);
        List<String> documents = plain.sql("select id, \"namespaceId\" from document");
        String name = "The host deletes a document, %s the watch, µs";
        for (int run = 0; run < Bench.RUNS; run++) {
            Map<HostDb, List<Double>> took = Map.of(plain, new ArrayList<>(), watched, new ArrayList<>());
            for (String document : documents.subList(run * 3_000, (run + 1) * 3_000)) {
                String[] ids = document.split(" ", -1);
                took.forEach((db, times) -> times.add(1_000
                        * Bench.millis(() -> {
                            db.sql("begin");
                            db.sql("delete from document where id = ?", ids[0]);
                            String organization = db.sql(
                                            "update namespace set \"totalDocuments\" = \"totalDocuments\" - 1"
                                                    + " where id = ? returning \"organizationId\"",
                                            ids[1])
                                    .get(0);
                            db.sql(
                                    "update organization set \"totalDocuments\" = \"totalDocuments\" - 1 where id = ?",
                                    organization);
                            db.sql("commit");
                        })));
            }
            took.forEach((db, times) ->
                    figures.add(name.formatted(db.equals(plain) ? "without" : "with"), Figures.percentile(times, 50)));
        }
        assertThat(watched.count("ingest_gc_watch.note where job_id <> ''")).isEqualTo(3_000L * Bench.RUNS);
        figures.atMost(
                "Watch: the host's deleting transaction ÷ without",
                figures.ratio(name.formatted("with"), name.formatted("without")),
                1.2);
    }

    void documents() {
        HostDb db = bench.workload(20_000, 1_000, 1_000);
        // The indexes that no scan of ours can use would only slow the loading.
        db.sql("select format('drop index %I', indexname) from pg_indexes"
                        + " where indexname ~ '^document_(namespaceId_.*|ingestJobId_(status|tenant).*)_idx'")
                .forEach(db::sql);
        db.sql("alter table document drop constraint document_pkey,"
                + " drop constraint \"document_namespaceId_externalId_key\"; set session_replication_role = replica");
        db.sql(DOCUMENTS.formatted(200, "order by id"));
        db.sql("vacuum analyze");
        String probes = "select id from ingest_job j where not exists (select from document"
                + " where \"ingestJobId\" = j.id offset 0)";
        String name = "200 documents a job: ";
        for (int run = 0; run < Bench.SLOW_RUNS; run++) {
            figures.add(
                    name + "a probe for each job, buffers",
                    ServerCost.buffers(
                            db,
                            "",
                            () -> figures.add(name + "a probe for each job, ms", Bench.millis(() -> db.sql(probes)))));
            figures.add(
                    name + "a dry run, buffers",
                    ServerCost.buffers(
                            db,
                            "",
                            () -> figures.add(name + "a dry run's `sweepMillis`", Bench.sweep(db.url(), "--dry-run"))));
        }
        db.drop();
        figures.atMost(
                name + "buffers ÷ a probe for each job",
                figures.ratio(name + "a dry run, buffers", name + "a probe for each job, buffers"),
                1.5);
    }

    void namespaces() {
        String name = "%,d namespaces, 100 garbage jobs: buffers of the owners' tables";
        for (int count : List.of(10_000, 100_000)) {
            HostDb db = ShapeBenchmark.tenants(HostDb.create(bench.server()), count, 2);
            db.sql(DOCUMENTS.formatted(1, "order by id offset 100"));
            db.sql("vacuum analyze");
            figures.add(
                    name.formatted(count),
                    ServerCost.buffers(db, "^(namespace|organization)$", () -> Bench.sweep(db.url(), "--dry-run")));
            db.drop();
        }
        figures.atMost(
                "Ten times the namespaces: buffers of the owners' tables",
                figures.ratio(name.formatted(100_000), name.formatted(10_000)),
                1.5);
        HostDb db = ShapeBenchmark.tenants(HostDb.create(bench.server()), 200_000, 1);
        figures.add(
                "Dry run of 200,000 namespaces as a table, ms",
                Bench.millis(() -> assertThat(Bench.run(db.url(), "sweep --dry-run")
                                .out()
                                .lines()
                                .count())
                        .isEqualTo(200_003)));
        db.drop();
    }
}
