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
 * A fresh host database with namespace n1 in organization o1, and the commands as an operator would type them. Our
 * schema is migrated already, with settings that let webhooks reach the receiver, unless the test has the tag
 * "unmigrated".
 */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
public abstract class Scenario {

    private static HostDb template;
    private static HostDb migratedTemplate;
    private boolean untouched;

    protected final Map<String, String> environment = new HashMap<>();
    protected Optional<Terminal> terminal = Optional.empty();
    protected HostDb db;
    protected Receiver receiver;

    private final Deque<AutoCloseable> opened = new ArrayDeque<>();
    private final ByteArrayOutputStream log = new ByteArrayOutputStream();

    /** A command that is running beside the test. */
    public record Running(CompletableFuture<Result> future, SteppedClock signal, ByteArrayOutputStream out) {
        public Result result() {
            return unchecked(() -> future.get(90, TimeUnit.SECONDS));
        }

        /** Lets this much time pass for it. */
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

    /** Moves the test to a server of its own. */
    protected Postgres ownServer(String options) {
        Postgres server = own(Postgres.start(options));
        use(own(HostDb.create(server)));
        return server;
    }

    protected void use(HostDb host) {
        db = host.namespace("n1", "o1");
        environment.put("DATABASE_URL", db.url());
    }

    /** From now on, commands go through the proxy. */
    protected Proxy proxy() {
        Proxy proxy = own(new Proxy(db.server));
        environment.put("DATABASE_URL", db.url(proxy.port()));
        return proxy;
    }

    /** From now on, commands log in as a new role, which these statements prepare under the name ROLE. */
    protected String role(String grants) {
        // The role would otherwise find a schema that another role had made.
        db.sql(untouched ? "drop schema if exists ingest_gc cascade" : "select");
        String role = "role_" + db.name;
        db.sql("create role " + role + " login password '" + Postgres.PASSWORD + "';" + grants.replace("ROLE", role));
        environment.put("DATABASE_URL", db.url(role));
        return role;
    }

    /** The same for the role of this script. Roles belong to the whole server, so it gets another name. */
    protected String scheduledRole(String script) {
        return role(read(script)
                .replace("create role ingest_gc login;", "")
                .replaceAll("(?<=to |authorization |grant |role\\(')ingest_gc", "ROLE"));
    }

    protected static String read(String file) {
        return unchecked(() -> Files.readString(Path.of(file)));
    }

    /** The host, with a transaction open that has run this. */
    protected HostDb host(String sql) {
        HostDb host = own(db.begin());
        host.sql(sql);
        return host;
    }

    /** Runs this PL/pgSQL before each job is deleted. */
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

    /** Stores these settings, each as NAME=VALUE. */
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

    /** Runs our own statements, bound by our own code. */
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

    /** Exactly these jobs are left, and every counter equals its rows. */
    protected void assertSurvivors(String... jobs) {
        assertThat(db.survivors()).containsExactlyInAnyOrder(jobs);
        assertThat(db.drift()).isEmpty();
    }

    /** Every row of our schema, as text. */
    protected String ourRows() {
        return db
                .sql("select format('select t::text from ingest_gc.%I t', tablename) from pg_tables"
                        + " where schemaname = 'ingest_gc'")
                .stream()
                .flatMap(query -> db.sql(query).stream())
                .collect(joining("\n"));
    }

    /** Each delivery as "state attempts reason". */
    protected List<String> deliveries() {
        return db.sql(
                "select concat_ws(' ', state, attempts, reason) from ingest_gc.delivery order by endpoint_id, id");
    }

    /** Gives each job of the namespace one document, and counts them as the host does. */
    protected void fill(String namespace) {
        db.sql("""
                insert into document (id, "ingestJobId", "namespaceId", status, source, "updatedAt")
                select id, id, "namespaceId", 'COMPLETED', '{}', now() from ingest_job where "namespaceId" = ?;
                update namespace n set "totalDocuments" = (select count(*) from document where "namespaceId" = n.id);
                update organization o set "totalDocuments" = (select sum("totalDocuments") from namespace
                    where "organizationId" = o.id)
                """, namespace);
    }

    /** Keeps each job's DELETE going until the session that it returns has committed. */
    protected HostDb stallDeletes() {
        beforeEachDelete("while not pg_try_advisory_xact_lock(1) loop perform pg_sleep(0.002); end loop");
        return host("select pg_advisory_xact_lock(1)");
    }

    protected void awaitStalledDelete() {
        until(() -> db.count("pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'") > 0);
    }

    /** As if the server's clock had been moved by this interval: every stored time moves the other way. */
    protected void moveClock(String interval) {
        db.sql(String.join(";", db.sql("""
                select format('update %I.%I set %s', table_schema, table_name,
                              string_agg(format('%1$I = %1$I - %2$L::interval', column_name, ?::text), ', '))
                from information_schema.columns
                where data_type like 'timestamp%'
                  and (table_schema like 'ingest_gc%' or (table_name, column_name) = ('ingest_job', 'updatedAt'))
                group by table_schema, table_name""", interval)));
    }

    /** Makes every wait end now. */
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

    /** A machine with only a JDK and Maven skips the tests that need other programs. CI does not. */
    protected static Path installed(String program) {
        assumeTrue(System.getenv("CI") != null || Programs.find(program).isPresent(), program + " is not installed");
        return Programs.find(program).orElseThrow();
    }

    /**
     * For a role that a test did not make with today's script: what the rules read, so that a new rule breaks no such
     * test.
     */
    protected void grantRuleColumns(String role) {
        HostTables.RULE_COLUMNS.forEach(column -> db.sql("grant select (\"%s\") on %s to %s"
                .formatted(column.getName(), HostTables.storedName(((TableField<?, ?>) column).getTable()), role)));
    }
}
