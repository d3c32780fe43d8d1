package ingestgc.connect;

import static ingestgc.fixture.FakePooler.fatal;
import static ingestgc.fixture.FakePooler.fatalAfterPassword;
import static ingestgc.fixture.FakePooler.passOn;
import static ingestgc.fixture.FakePooler.silence;
import static ingestgc.fixture.FakePooler.trickle;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.db.ErrorKind;
import ingestgc.db.Pool;
import ingestgc.db.TransactionProfile;
import ingestgc.fixture.FakePooler;
import ingestgc.fixture.FakePooler.Greeting;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.PgBouncer;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Tag("slow")
class LoginTest extends Scenario {
    private static final String ONE_DELETED = "exit 0, complete: 1 deleted, 0 skipped, 0 failed";

    private FakePooler through(Greeting greeting, String query) {
        FakePooler pooler = own(new FakePooler(greeting));
        environment.put("DATABASE_URL", db.url(pooler.port()) + query);
        return pooler;
    }

    private Connection logIn() throws SQLException {
        return new Login(DatabaseUrl.parse(environment)).getConnection();
    }

    @ParameterizedTest
    @CsvSource({
        "XX000, Max client connections reached, false",
        "XX000, Unable to check out connection from the pool due to timeout, true",
        "XX000, (EAUTHQUERY) authentication query failed: connection to database not available, false",
        "08006, connection failure during authentication, true",
        "08P01, query_wait_timeout, true",
        "08P01, remaining connection slots are reserved, true"
    })
    void aPoolerThatCannotServeYetIsWaitedFor(String state, String message, boolean afterPassword) {
        db.job("j1", "n1");
        FakePooler pooler = through(afterPassword ? fatalAfterPassword(state, message) : fatal(state, message), "");
        Running sweep = start("sweep --json");

        until(() -> log().contains("trying again") || sweep.future().isDone());
        pooler.fromNowOn(passOn(db.server, Duration.ZERO));

        assertThat(sweep.result().outcome()).isEqualTo(ONE_DELETED);
        assertThat(log()).contains(message);
    }

    @ParameterizedTest
    @CsvSource({
        "XX000, Tenant or user not found",
        "XX000, (ENOTFOUND) tenant/user postgres.abc not found",
        "XX000, (EAUTHQUERY) user not found in the database",
        "XX000, (ENOIDENTIFIER) no tenant identifier provided",
        "XX000, (EADDRNOTALLOWED) address not in tenant allow_list",
        "XX000, SSL connection is required",
        "XX000, Wrong password",
        "XX000, This IP address 192.0.2.1 is not allowed to connect to this endpoint",
        "28P01, password authentication failed",
        "08P01, SSL required"
    })
    void aPoolerThatWillNeverLetUsInFailsTheRunAtOnce(String state, String message) {
        through(fatal(state, message), "");

        Result result = sweep("--recovery-budget 1s");

        assertThat(result.exit()).isOne();
        assertThat(result.err()).contains(message, "[" + state + "]").doesNotContain("trying again", "w0rd");
    }

    @Test
    void aPgBouncerWhoseDatabaseHasNotStartedIsWaitedFor() {
        Postgres server = ownServer("-c fsync=off");
        db.job("j1", "n1");
        db.close();
        server.down("fast");
        PgBouncer pooler =
                own(new PgBouncer(installed("pgbouncer"), db, "server_login_retry = 1\nclient_login_timeout = 1"));
        environment.put("DATABASE_URL", db.url(pooler.port));
        Running sweep = start("sweep --json");

        until(() -> log().contains("trying again") || sweep.future().isDone());
        server.up();

        assertThat(sweep.result().outcome()).as(log()).isEqualTo(ONE_DELETED);
    }

    @Test
    void aSleepingDatabaseIsGivenItsConnectTimeoutToWake() {
        db.job("j1", "n1");
        through(passOn(db.server, Duration.ofMillis(2_200)), "?connect_timeout=30");

        // The login takes longer than the pool waits for it, and each of the driver's own limits is the URL's.
        assertThat(sweep("--recovery-budget 40s").outcome()).isEqualTo(ONE_DELETED);
        assertThat(Login.driverProperties(DatabaseUrl.parse(environment)))
                .containsAllEntriesOf(Map.of(
                        "loginTimeout",
                        "30",
                        "connectTimeout",
                        "30",
                        "socketTimeout",
                        "30",
                        "sslResponseTimeout",
                        "30000"));
    }

    @Test
    void aLoginThatEndsAfterItsPoolWasClosedLeavesNoSession() {
        Proxy proxy = proxy();
        Pool pool = new Pool(DatabaseUrl.parse(environment), 2, false);
        AtomicInteger logins = new AtomicInteger();
        Proxy.Hold second = proxy.hold(Statement.LOGIN, () -> logins.incrementAndGet() == 2);
        String sessions = "pg_stat_database where datname = current_database() and sessions > ";
        long before = db.number("select sessions from pg_stat_database where datname = current_database()");

        pool.transaction(TransactionProfile.REPORT, tx -> {
            CompletableFuture<?> unused = beside(() -> pool.transaction(TransactionProfile.BRIEF, other -> other));
            second.await();
            return tx;
        });
        pool.close();
        second.release();

        until(() -> db.count(sessions + (before + 1)) > 0);
        until(() -> db.count("pg_stat_activity where datname = current_database() and application_name = 'ingest-gc'")
                == 0);
    }

    @Test
    void aLoginThatNeverFinishesEndsAsAnOutage() {
        for (Greeting greeting : List.of(silence(), trickle())) {
            through(greeting, "?connect_timeout=1");

            assertThatThrownBy(this::logIn)
                    .isInstanceOfSatisfying(
                            SQLException.class, e -> assertThat(ErrorKind.of(e)).isEqualTo(ErrorKind.OUTAGE));
        }
    }

    @Test
    void aSilentHostLeavesTimeForTheNext() throws SQLException {
        FakePooler silent = own(new FakePooler(silence()));
        environment.put("DATABASE_URL", db.url().replace("@", "@127.0.0.1:" + silent.port() + ","));

        try (Connection connection = logIn()) {
            assertThat(connection.getCatalog()).isEqualTo(db.name);
        }
    }

    @Test
    void aHostThatNeverAcceptsTheConnectionGetsOnlyItsShareOfTheTime() {
        environment.put("DATABASE_URL", "postgresql://127.0.0.1:1,127.0.0.1:2/app?connect_timeout=10");

        assertThat(Login.driverProperties(DatabaseUrl.parse(environment)))
                .containsAllEntriesOf(Map.of("loginTimeout", "10", "connectTimeout", "5"));
    }

    @Test
    void aPlusInOptionsReachesTheServerAsASpace() throws SQLException {
        environment.put("DATABASE_URL", db.url() + "?options=-c+work_mem%3D7MB");

        try (Connection connection = logIn();
                ResultSet row = connection.createStatement().executeQuery("show work_mem")) {
            assertThat(row.next()).isTrue();
            assertThat(row.getString(1)).isEqualTo("7MB");
        }
    }

    @Test
    void aUrlForAnotherSchemaDeletesNothing() {
        db.job("j1", "n1");
        environment.put("DATABASE_URL", db.url() + "?schema=staging");

        assertThat(sweep().exit()).isEqualTo(2);
        assertSurvivors("j1");
    }

    @Test
    void aPgBouncerWhoseServerIsFullIsWaitedFor() {
        ownServer("-c fsync=off -c max_connections=4 -c superuser_reserved_connections=0");
        db.job("j1", "n1");
        List<HostDb> crowd = Stream.generate(() -> own(db.begin())).limit(3).toList();
        PgBouncer pooler = own(new PgBouncer(installed("pgbouncer"), db, "server_login_retry = 1"));
        environment.put("DATABASE_URL", db.url(pooler.port));

        Running sweep = start("sweep --json --workers 1");
        until(() -> log().contains("trying again") || sweep.future().isDone());
        crowd.forEach(HostDb::close);

        assertThat(sweep.result().outcome()).as(log()).isEqualTo(ONE_DELETED);
        assertThat(log()).contains("too many clients");
    }

    @Test
    void theVariablesFillInWhatTheUrlLeavesOutAndNothingElse() {
        db.jobs("j", 2, "n1");
        environment.putAll(Map.of(
                "DATABASE_URL",
                "postgresql://",
                "PGHOST",
                "127.0.0.1",
                "PGPORT",
                "" + db.server.port,
                "PGDATABASE",
                db.name,
                "PGUSER",
                "postgres",
                "PGPASSWORD",
                Postgres.PASSWORD));
        assertThat(sweep("--max-jobs 1").ok().at("deleted")).isEqualTo("1");

        environment.put("PGOPTIONS", "-c search_path=staging");
        assertThat(sweep().exit()).isEqualTo(2);

        environment.putAll(Map.of(
                "DATABASE_URL",
                db.url() + "?options=-c+jit%3Doff",
                "PGPORT",
                "1",
                "PGDATABASE",
                "other",
                "PGUSER",
                "other",
                "PGPASSWORD",
                "wrong"));
        assertThat(sweep().outcome()).isEqualTo(ONE_DELETED);
    }

    @Test
    void aPasswordThatIsRotatedUnderServeIsTriedLessAndLessOften() {
        Postgres server = ownServer("-c fsync=off");
        String role =
                role("grant all on all tables in schema public to ROLE; create schema ingest_gc authorization ROLE");
        Login login = new Login(DatabaseUrl.parse(environment));
        db.sql("alter role " + role + " password 'rotated'");

        for (int i = 0; i < 20; i++) {
            assertThatThrownBy(login::getConnection).hasMessageContaining("password authentication failed");
        }

        assertThat(server.log().lines())
                .filteredOn(line -> line.contains("FATAL"))
                .hasSizeBetween(1, 4);
        db.sql("alter role " + role + " password '" + Postgres.PASSWORD + "'");
        until(() -> catchThrowable(() -> own(login.getConnection())) == null);
    }
}
