package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import java.util.List;

/** What a large history costs: its upgrade, commands for named jobs, and a deleted namespace whose jobs are held. */
record HistoryBenchmark(Bench bench, Figures figures) {
    void history() {
        namedJobs();
        for (int jobs : List.of(30_000, 300_000)) {
            heldInADeletedNamespace(jobs);
        }
    }

    /** An earlier release writes the history if there is one, and the first figures are then those of the upgrade. */
    private void namedJobs() {
        HostDb db = bench.workload(1_000_000, 1_000, 1_000);
        List<String> ids = db.sql("select id from ingest_job order by md5(id) limit 4400");
        Bench.start(Bench.earlier().orElse(Bench.ours()), db.url(), "sweep")
                .await(600)
                .ok();
        String size = "select sum(pg_total_relation_size(relid)) / 1000000 from pg_stat_user_tables"
                + " where schemaname = 'ingest_gc'";
        String wal = "select round(pg_wal_lsn_diff(pg_current_wal_lsn(), '0/0') / 1000000)";
        figures.add(
                "1,000,000 collected jobs before `migrate`, MB",
                Double.parseDouble(db.sql(size).get(0)));
        long walBefore = db.number(wal);
        time("`migrate` of them", db, "migrate");
        figures.add("Its WAL, MB", (double) (db.number(wal) - walBefore));
        figures.add(
                "1,000,000 collected jobs after it, MB",
                Double.parseDouble(db.sql(size).get(0)));
        assertThat(db.count(HostDb.COPIES)).isEqualTo(1_000_000);

        time("`explain` of one of them", db, "explain " + ids.get(0));
        time("`restore` of 200 of them", db, "restore " + String.join(",", ids.subList(0, 200)));
        time("`restore` of 2,000", db, "restore " + String.join(",", ids.subList(200, 2_200)));
        time("`erase` of 200", db, "erase " + String.join(",", ids.subList(2_200, 2_400)));
        time("`erase` of 2,000", db, "erase " + String.join(",", ids.subList(2_400, 4_400)));
        assertThat(db.count(HostDb.COPIES)).isEqualTo(1_000_000 - 4_400);
        db.drop();
    }

    private void heldInADeletedNamespace(int jobs) {
        HostDb db = bench.workload(jobs, 1, 1_000);
        Bench.run(db.url(), "sweep");
        db.sql("""
                insert into ingest_gc.hold (kind, id, who) select 'job', job_id, 'benchmark'
                from ingest_gc.collected_job where hashtext(job_id) % 3 <> 0;
                delete from organization;
                update ingest_gc.owner set gone_since = now() - interval '2 days'""");
        db.sql("vacuum analyze");
        String name = "A deleted namespace of %,d jobs, two thirds of them held: ".formatted(jobs);
        time(name + "the sweep that erases it", db, "sweep");
        time(name + "the next sweep", db, "sweep");
        assertThat(db.count(HostDb.COPIES)).isEqualTo(db.count("ingest_gc.hold"));
        db.drop();
    }

    private void time(String name, HostDb db, String command) {
        figures.add(name + ", ms", Bench.millis(() -> Bench.run(db.url(), command)));
    }
}
