package ingestgc;

import static ingestgc.fixture.Programs.unchecked;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.cli.Cli;
import ingestgc.connect.DatabaseUrl;
import ingestgc.db.Database;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.db.Transaction;
import ingestgc.db.TransactionProfile;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.SteppedClock;
import ingestgc.host.HostTables;
import ingestgc.output.Terminal;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.jooq.TableField;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.Timeout;

/**
 * The base class for tests that run ingest-gc commands against a database. Each test gets a new Agentset database that
 * contains namespace n1 in organization o1, and runs commands as an operator would type them.
 *
 * <p>Unless the test has the tag "unmigrated", the ingest_gc schema already exists, and its stored settings allow
 * webhooks to reach {@link #receiver}.
 */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
public abstract class Scenario {
    /** A PL/pgSQL statement that waits for as long as another session holds advisory lock 1. */
    protected static final String STALL =
            "while not pg_try_advisory_xact_lock(1) loop perform pg_sleep(0.002); end loop";

    private static HostDb template;
    private static HostDb migratedTemplate;
    private boolean untouched;

    protected final Map<String, String> environment = new HashMap<>();
    protected Optional<Terminal> terminal = Optional.empty();
    protected HostDb db;
    protected Receiver receiver;

    private final Deque<AutoCloseable> opened = new ArrayDeque<>();
    private final ByteArrayOutputStream log = new ByteArrayOutputStream();

    /** A command that is running in a background thread of the test's JVM. */
    public record Running(CompletableFuture<Result> future, SteppedClock signal, ByteArrayOutputStream out) {
        public Result result() {
            return unchecked(() -> future.get(90, TimeUnit.SECONDS));
        }

        /** Advances the command's clock by {@code time}, waits for the command to finish, and returns its result. */
        public Result after(Duration time) {
            signal.step(time);
            return result();
        }

        public Result stop() {
            signal.cancel();
            return result();
        }
    }

    @BeforeEach
    void createHost(TestInfo test) {
        PrintStream stderr = System.err;
        System.setErr(new PrintStream(log, true, UTF_8));
        opened.push(() -> {
            System.setErr(stderr);
            stderr.print(log());
        });
        if (template == null) {
            template = HostDb.create(Postgres.shared());
            migratedTemplate = template.copy();
            environment.put("DATABASE_URL", migratedTemplate.url());
            allowLoopback();
            migratedTemplate.sql("delete from ingest_gc.action");
            log.reset();
        }
        untouched = !test.getTags().contains("unmigrated");
        HostDb fresh = (untouched ? migratedTemplate : template).copy();
        fresh.sql(
                untouched
                        ? "update ingest_gc.home set database = (select oid from pg_database"
                                + " where datname = current_database())"
                        : "select");
        opened.push(fresh::drop);
        use(fresh);
        receiver = own(new Receiver());

        environment.put("INGEST_GC_WEBHOOK_LINGER", "0");
        environment.put("TRIGGER_API_URL", receiver.url(""));
    }

    @AfterEach
    void closeAll() throws Exception {
        while (!opened.isEmpty()) {
            opened.pop().close();
        }
    }

    /** Starts a dedicated PostgreSQL server, and switches the test to a new Agentset database on that server. */
    protected Postgres ownServer(String options) {
        Postgres server = own(Postgres.start(options));
        use(own(HostDb.create(server)));
        return server;
    }

    protected void use(HostDb host) {
        db = host.namespace("n1", "o1");
        environment.put("DATABASE_URL", db.url());
    }

    /** Starts and returns a proxy, through which all later commands connect to the database. */
    protected Proxy proxy() {
        Proxy proxy = own(new Proxy(db.server));
        environment.put("DATABASE_URL", db.url(proxy.port()));
        return proxy;
    }

    /**
     * Creates a database role, makes later commands log in as that role, and returns its name. {@code grants} is the
     * SQL that sets up the role, in which {@code ROLE} stands for the role's name.
     */
    protected String role(String grants) {
        // If no command has run yet, drop the template's ingest_gc schema. The new role would otherwise find a schema
        // that belongs to another role.
        db.sql(untouched ? "drop schema if exists ingest_gc cascade" : "select");
        String role = "role_" + db.name;
        db.sql("create role " + role + " login password '" + Postgres.PASSWORD + "';" + grants.replace("ROLE", role));
        environment.put("DATABASE_URL", db.url(role));
        return role;
    }

    /**
     * Creates a role from the SQL file {@code script}, makes later commands log in as that role, and returns its name.
     * The role gets a unique name in place of {@code ingest_gc}, because all databases on a server share their roles.
     */
    protected String scheduledRole(String script) {
        return role(read(script)
                .replace("create role ingest_gc login;", "")
                .replaceAll("(?<=to |authorization |grant |role\\(')ingest_gc", "ROLE"));
    }

    protected static String read(String file) {
        return unchecked(() -> Files.readString(Path.of(file)));
    }

    /**
     * Simulates a transaction that Agentset has in progress. Opens a session, runs {@code sql} in a transaction, and
     * returns the session without committing.
     */
    protected HostDb host(String sql) {
        HostDb host = own(db.begin());
        host.sql(sql);
        return host;
    }

    /** Installs a trigger that runs the PL/pgSQL code {@code body} before each job is deleted. */
    protected void beforeEachDelete(String body) {
        db.sql("create function hook() returns trigger language plpgsql as $$ begin " + body + "; return old; end $$;"
                + "create trigger hook before delete on ingest_job for each row execute function hook()");
    }

    protected <T extends AutoCloseable> T own(T resource) {
        opened.push(resource);
        return resource;
    }

    protected Running start(String line) {
        return start(line.isEmpty() ? List.of() : List.of(line.split(" ", -1)));
    }

    protected Running start(List<String> arguments) {
        untouched = false;
        SteppedClock signal = new SteppedClock();
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        Map<String, String> variables = Map.copyOf(environment);
        int logged = log().length();
        CompletableFuture<Result> future = beside(() -> {
            int exit = Cli.run(arguments, variables, out, terminal, signal);
            return new Result(exit, out.toString(UTF_8), log().substring(logged));
        });
        Running running = new Running(future, signal, out);
        opened.push(running::stop);
        return running;
    }

    protected Result cli(String line) {
        return start(line).result();
    }

    protected Result cli(String first, String... rest) {
        return start(Stream.concat(Stream.of(first.split(" ", -1)), Stream.of(rest))
                        .toList())
                .result();
    }

    /** Stores settings by running {@code settings set}. The argument is a space-separated list of NAME=VALUE pairs. */
    protected void store(String settings) {
        cli("settings set --yes " + settings).ok();
    }

    protected void allowLoopback() {
        store("webhook-allow=127.0.0.1/32");
    }

    protected Result sweep(String flags) {
        return cli(("sweep --json " + flags).strip());
    }

    protected Result sweep() {
        return sweep("");
    }

    /**
     * Runs {@code work} in a transaction through ingest-gc's own database layer. Statements are therefore bound and
     * executed as they are in production.
     */
    protected <T> T transaction(TransactionProfile profile, Function<Transaction, T> work) {
        return database().transaction(profile, work);
    }

    protected Database database() {
        Pool pool = own(new Pool(DatabaseUrl.parse(Map.of("DATABASE_URL", db.url())), 2, false));
        return new Database(pool, new Recovery(Duration.ofSeconds(1), Deadline.never(new Cancellation())));
    }

    protected String log() {
        return log.toString(UTF_8);
    }

    /**
     * Asserts that exactly the given jobs remain, and that every {@code totalIngestJobs} counter equals the actual
     * number of jobs.
     */
    protected void assertSurvivors(String... jobs) {
        assertThat(db.survivors()).containsExactlyInAnyOrder(jobs);
        assertThat(db.drift()).isEmpty();
    }

    /** Returns every row of every table in the ingest_gc schema, as text. */
    protected String ourRows() {
        return db
                .sql("select format('select t::text from ingest_gc.%I t', tablename) from pg_tables"
                        + " where schemaname = 'ingest_gc'")
                .stream()
                .flatMap(query -> db.sql(query).stream())
                .collect(joining("\n"));
    }

    /** Returns the state, number of attempts and reason of each webhook delivery, separated by spaces. */
    protected List<String> deliveries() {
        return db.sql(
                "select concat_ws(' ', state, attempts, reason) from ingest_gc.delivery order by endpoint_id, id");
    }

    /**
     * Inserts one document for each job in the namespace, and updates the {@code totalDocuments} counters to match, as
     * Agentset would.
     */
    protected void fill(String namespace) {
        db.sql("""
                insert into document (id, "ingestJobId", "namespaceId", status, source, "updatedAt")
                select id, id, "namespaceId", 'COMPLETED', '{}', now() from ingest_job where "namespaceId" = ?;
                update namespace n set "totalDocuments" = (select count(*) from document where "namespaceId" = n.id);
                update organization o set "totalDocuments" = (select sum("totalDocuments") from namespace
                    where "organizationId" = o.id)
                """, namespace);
    }

    /** Makes every deletion of a job stall until the test commits the returned session. */
    protected HostDb stallDeletes() {
        beforeEachDelete(STALL);
        return host("select pg_advisory_xact_lock(1)");
    }

    /** Creates the trigger function {@code stall()}, which executes {@link #STALL} and leaves the row unchanged. */
    protected void createStallFunction() {
        db.sql("create function stall() returns trigger language plpgsql as $$ begin " + STALL
                + "; return new; end $$");
    }

    protected void awaitStalledDelete() {
        until(() -> db.count("pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'") > 0);
    }

    /**
     * Simulates moving the database server's clock forward by {@code interval}, or back if the interval is negative.
     * The interval is subtracted from every timestamp in the ingest_gc schemas, and from each job's {@code updatedAt}.
     */
    protected void moveClock(String interval) {
        db.sql(String.join(";", db.sql("""
                select format('update %I.%I set %s', table_schema, table_name,
                              string_agg(format('%1$I = %1$I - %2$L::interval', column_name, ?::text), ', '))
                from information_schema.columns
                where data_type like 'timestamp%'
                  and (table_schema like 'ingest_gc%' or (table_name, column_name) = ('ingest_job', 'updatedAt'))
                group by table_schema, table_name""", interval)));
    }

    /** Makes every pending webhook delivery due now, and ends every endpoint's waiting period. */
    protected void skipAhead() {
        db.sql("update ingest_gc.delivery set due_at = now() where state = 'pending';"
                + "update ingest_gc.endpoint set wait_until = now() where wait_until is not null");
    }

    protected void awaitBlockedSession() {
        until(() ->
                db.count("pg_stat_activity where datname = current_database() and pg_blocking_pids(pid) <> '{}'") > 0);
    }

    protected static void until(Callable<Boolean> condition) {
        Awaitility.await()
                .pollDelay(Duration.ZERO)
                .pollInterval((polls, previous) -> Duration.ofMillis(Math.min(50, 3 + polls)))
                .atMost(Duration.ofSeconds(Integer.getInteger("patience", 45)))
                .until(condition);
    }

    protected static <T> CompletableFuture<T> beside(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
    }

    /**
     * Returns the path of an installed program, or skips the test if the program is missing. This lets the tests run on
     * a machine that has only a JDK and Maven. If the environment variable {@code CI} is set, a missing program fails
     * the test instead.
     */
    protected static Path installed(String program) {
        assumeTrue(System.getenv("CI") != null || Programs.find(program).isPresent(), program + " is not installed");
        return Programs.find(program).orElseThrow();
    }

    /**
     * Grants {@code role} permission to read every column that the deletion rules read. Tests call this method for a
     * role that they did not create from the current role script, so that adding a rule does not break those tests.
     */
    protected void grantRuleColumns(String role) {
        HostTables.RULE_COLUMNS.forEach(column -> db.sql("grant select (\"%s\") on %s to %s"
                .formatted(column.getName(), HostTables.storedName(((TableField<?, ?>) column).getTable()), role)));
    }
}
