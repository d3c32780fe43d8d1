package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** How long a counter row is held on skewed data, with undo and webhooks on. */
record ShapeBenchmark(Bench bench) {
    void shapes() {
        Map<String, Consumer<HostDb>> shapes = new LinkedHashMap<>();
        shapes.put("200 endpoints, 3,000 jobs", db -> {
            db.jobs("j", 3_000, "n1");
            IntStream.range(0, 200).forEach(n -> db.endpoint("w" + n, "o1", "not a URL"));
        });
        shapes.put("300 jobs of 2 MB", db -> {
            db.jobs("j", 300, "n1");
            db.sql("update ingest_job set (error, payload) = (select text, to_jsonb(text)"
                    + " from (select string_agg(md5(n::text), '') as text from generate_series(1, 32768) n) noise)");
        });
        shapes.put("two of 1,000 jobs take 3 s", db -> {
            db.jobs("j", 1_000, "n1");
            db.sql("""
                    create function slow() returns trigger language plpgsql as $$ begin perform pg_sleep(3);
                        return old; end $$;
                    create trigger slow before delete on ingest_job for each row
                        when (old.id in ('j00001', 'j00500')) execute function slow()""");
        });
        shapes.put("60,000 jobs, analysed while all dead", db -> {
            db.sql("alter table ingest_job set (autovacuum_enabled = off)");
            db.jobs("c".repeat(20), 60_000, "n1");
            db.sql("delete from ingest_job; update namespace set \"totalIngestJobs\" = 0; update organization"
                    + " set \"totalIngestJobs\" = 0");
            db.sql("analyze ingest_job");
            db.jobs("d".repeat(20), 60_000, "n1");
        });
        shapes.put("100,000 tenants of one job", db -> tenants(db, 100_000, 1));
        double worst = 0;
        for (Map.Entry<String, Consumer<HostDb>> shape : shapes.entrySet()) {
            HostDb db = HostDb.create(bench.server()).namespace("n1", "o1");
            shape.getValue().accept(db);
            Bench.endpointInEachOrganization(db, "not a URL");
            db.sql("checkpoint");
            double hold = Bench.longestHold(
                    db, () -> bench.figures().add(shape.getKey() + ": `sweepMillis`", Bench.sweepOnly(db, db.url())));
            bench.figures().add(shape.getKey() + ": longest hold, ms", hold);
            worst = Math.max(worst, hold);
            assertThat(db.survivors()).isEmpty();
            assertThat(db.drift()).isEmpty();
            db.drop();
        }
        bench.figures().atMost("Skewed shapes: longest hold of a counter row, ms", worst, 300);
    }

    /** Organizations of one namespace each, whose jobs are garbage. */
    static HostDb tenants(HostDb db, int count, int jobs) {
        db.sql("""
                create temp table ids as select 'c' || left(md5(n::text), 24) as id from generate_series(1, %1$s) n;
                insert into organization (id, name, slug, "totalIngestJobs") select id, 'A tenant', id, %2$s from ids;
                insert into namespace (id, "organizationId", name, slug, "totalIngestJobs", "updatedAt")
                select id, id, '', id, %2$s, now() from ids;
                insert into ingest_job (id, "namespaceId", status, payload, "updatedAt")
                select 'c' || left(md5(id || n), 24), id, 'COMPLETED', '{}', '2024-01-01'
                from ids, generate_series(1, %2$s) n order by 1
                """.formatted(count, jobs));
        db.sql("vacuum analyze");
        return db;
    }
}
