package ingestgc.schema;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("unmigrated")
class BackupTest extends Scenario {
    private String host;

    @BeforeEach
    void agentsetHasARoleOfItsOwn() {
        host = "agentset_" + db.name;
        db.sql("create role " + host + " login password '" + Postgres.PASSWORD + "'");
        db.sql(
                        "select format('alter table %I owner to %I', tablename, ?::text) from pg_tables"
                                + " where schemaname = 'public'",
                        host)
                .forEach(db::sql);
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
    }

    private String dump() {
        return Programs.run(
                List.of(installed("pg_dump").toString(), db.url(host).replace("+", "%2B")));
    }

    @Test
    void theOwnerOfAgentsetsTablesCanDumpOurs() {
        scheduledRole("sql/role.sql");
        sweep().ok();
        cli("hold o1 --reason lawsuit").ok();

        assertThat(dump()).contains("lawsuit");
    }

    @Test
    void itStillCanAfterItsOwnSchemaWasHandedToTheScheduledRole() {
        db.sql("grant create on database " + db.name + " to " + host);
        environment.put("DATABASE_URL", db.url(host));
        cli("hold o1 --reason lawsuit").ok();
        scheduledRole("sql/role.sql");

        assertThat(dump()).contains("lawsuit");
    }

    @Test
    void doctorPrintsTheGrantThatIsMissing() {
        scheduledRole("sql/role.sql");
        sweep().ok();
        db.sql("revoke select on ingest_gc.hold from " + host);

        cli("doctor --json")
                .ok()
                .json()
                .get("checks")
                .valueStream()
                .filter(check -> check.get("check").asString().equals("backups"))
                .forEach(check -> db.sql(check.get("fix").asString()));
        assertThat(dump()).contains("ingest_gc.hold");
    }
}
