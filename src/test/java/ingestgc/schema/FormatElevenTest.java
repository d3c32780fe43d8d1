package ingestgc.schema;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Postgres;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Upgrades a schema of format 11, with and without the columns of migration 12. */
@Tag("unmigrated")
class FormatElevenTest extends Scenario {
    @BeforeEach
    void load() {
        db.sql("begin; create schema ingest_gc;"
                + Migrations.FILES.stream().limit(11).map(Migrations::read).collect(joining()) + """
                insert into ingest_gc.migration (version) select generate_series(1, 11);
                insert into ingest_gc.home (database, addresses)
                select oid, array['server localhost:' || current_setting('port')] from pg_database
                where datname = current_database();
                insert into ingest_gc.batch (id, run_id, outcome, namespace_ids, jobs)
                values (gen_random_uuid(), gen_random_uuid(), 'committed', '{n0}', '{7}');
                commit""");
        db.job("old", "n1");
    }

    @Test
    void aSweepUpgradesItAndTheReaderGoesOnReading() {
        String reader = "reader_" + db.name;
        db.sql(read("sql/reader.sql").replace("ingest_gc_reader", reader) + "alter role " + reader + " password '"
                + Postgres.PASSWORD + "'");

        assertThat(sweep().ok().number("deleted")).isOne();

        assertThat(db.count("ingest_gc.batch where jobs = '{7}'")).isOne();
        environment.put("DATABASE_URL", db.url(reader));
        assertThat(cli("status --json").ok().at("runs/0/deleted")).isEqualTo("1");
    }

    @Test
    void oneThatHasTheColumnsKeepsTheirValues() {
        db.sql("""
                alter table ingest_gc.run add jobs_missing_documents bigint not null default 0,
                                          add worst_missing_documents text[] not null default '{}';
                alter table ingest_gc.batch add restored_jobs text[] not null default '{}';
                update ingest_gc.batch set restored_jobs = '{j0}'""");

        assertThat(sweep().ok().number("deleted")).isOne();

        assertThat(db.count("ingest_gc.batch where restored_jobs = '{j0}'")).isOne();
    }
}
