package ingestgc.db;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.PgBouncer;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Result;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("slow")
class PoolerTest extends Scenario {
    private PgBouncer pooler;

    private void through(String settings) {
        pooler = own(new PgBouncer(installed("pgbouncer"), db, settings));
        environment.put("DATABASE_URL", db.url(pooler.port) + "?pgbouncer=true&connection_limit=1");
    }

    private Connection hostConnection() throws SQLException {
        return DriverManager.getConnection(
                "jdbc:postgresql://127.0.0.1:" + pooler.port + "/" + db.name + "?prepareThreshold=0",
                "postgres",
                Postgres.PASSWORD);
    }

    private String sessionState() throws SQLException {
        try (Connection host = hostConnection();
                ResultSet state = host.createStatement().executeQuery("""
                        select concat_ws(' ', pg_backend_pid(), (select string_agg(name || setting, ',')
                            from pg_settings),
                               (select count(*) from pg_prepared_statements), (select count(*) from pg_cursors),
                               (select count(*) from pg_locks where locktype = 'advisory'), pg_my_temp_schema())
                        """)) {
            assertThat(state.next()).isTrue();
            return state.getString(1).replaceAll("plpgsql[^,]*,", "");
        }
    }

    @Test
    void everythingWorksOverOneSharedSessionAndLeavesNoStateOnIt() throws SQLException {
        for (int i = 0; i < 6; i++) {
            db.namespace("m" + i, "p" + i).jobs("j" + i, 20, "m" + i);
        }
        db.endpoint("w1", "p1", receiver.url("/"));
        through("default_pool_size = 1");
        String before = sessionState();

        List<Running> runs = List.of(start("sweep --json --batch-size 2"), start("sweep --json --batch-size 2"));
        assertThat(runs.stream()
                        .mapToLong(run -> run.result().ok().number("deleted"))
                        .sum())
                .isEqualTo(120);
        List.of("doctor", "sweep --dry-run", "status", "explain j100001", "reconcile --fix", "retry --all", "deliver")
                .forEach(command -> cli(command).ok());

        assertSurvivors();
        assertThat(receiver.requests()).hasSize(20);
        assertThat(sessionState()).isEqualTo(before);
    }

    @Test
    void aWrongPasswordOrDatabaseFailsAtOnceThoughThePoolerGivesNoSqlStateForIt() {
        through("");

        for (String url : List.of(db.url(pooler.port).replace("s3cr3t", "wrong"), db.url(pooler.port) + "nope")) {
            environment.put("DATABASE_URL", url);
            Result result = sweep();
            assertThat(result.exit()).isOne();
            assertThat(result.err()).doesNotContain("trying again");
        }
    }

    @Test
    void aFullPoolerIsWaitedFor() throws SQLException {
        db.job("j1", "n1");
        through("max_client_conn = 3");
        List<Connection> others = List.of(hostConnection(), hostConnection(), hostConnection());
        Running sweep = start("sweep --json");

        until(() -> log().contains("trying again"));
        for (Connection other : others) {
            other.close();
        }

        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @Test
    void aRestartBehindThePoolerIsRiddenOut() {
        Postgres server = ownServer("");
        db.jobs("j", 10, "n1");
        through("server_login_retry = 1");
        Running sweep = start("sweep --json --max-rate 5");
        until(() -> db.count("ingest_job") < 10);

        server.down("immediate");
        until(() -> log().contains("trying again"));
        server.up();

        db.close();
        assertThat(sweep.result().outcome()).as(log()).isEqualTo("exit 0, complete: 10 deleted, 0 skipped, 0 failed");
        assertSurvivors();
    }
}
