package ingestgc.lab;

import static ingestgc.fixture.Programs.pause;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.toSet;

import ingestgc.cli.Cli;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Receiver.Request;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import ingestgc.time.Cancellation;
import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import org.awaitility.Awaitility;

/** Two collectors against host-like traffic, with one fault after another. Arguments: the seed, and how many faults. */
public final class Soak {
    private enum Fault {
        KILL,
        TERMINATE,
        FREEZE,
        SERVER_CRASH,
        CUT_CONNECTIONS,
        LOST_BATCH_COMMIT,
        LOST_WEBHOOK_COMMIT,
        LAPSED_LEASE,
        RESTORE,
        HOLD,
        PAUSE,
        HOST_MIGRATION
    }

    private final Random random;
    private final Postgres server;
    private final HostDb db;
    private final Proxy proxy;
    private final Receiver receiver;
    private final Jar[] collectors = new Jar[2];
    private final Map<Fault, Integer> faults = new EnumMap<>(Fault.class);

    private Traffic traffic;
    private long claimsWhilePaused;

    private Soak(long seed, Postgres server, HostDb db, Proxy proxy, Receiver receiver) {
        this.random = new Random(seed);
        this.server = server;
        this.db = db;
        this.proxy = proxy;
        this.receiver = receiver;
    }

    public static void main(String[] args) {
        List<String> broken =
                run(args.length > 0 ? Long.parseLong(args[0]) : 1, args.length > 1 ? Integer.parseInt(args[1]) : 200);
        System.out.println(broken.isEmpty() ? "Every promise held." : "BROKEN: " + broken);
        System.exit(broken.isEmpty() ? 0 : 1);
    }

    /** Prints the figures, and returns the promises that were broken. */
    public static List<String> run(long seed, int faults) {
        return Programs.unchecked(() -> {
            try (Postgres server = Postgres.start("");
                    HostDb db = HostDb.create(server);
                    Proxy proxy = new Proxy(server);
                    Receiver receiver = new Receiver()) {
                Soak soak = new Soak(seed, server, db, proxy, receiver);
                soak.prepare();
                try (Traffic traffic = new Traffic(db, seed)) {
                    soak.traffic = traffic;
                    soak.torment(faults);
                }
                soak.drain();
                return soak.judge();
            }
        });
    }

    /** A trigger notes what the collectors delete, so the verdict does not rest on their own records. */
    private void prepare() {
        for (int n = 0; n < Traffic.NAMESPACES; n++) {
            db.namespace("n" + n, "o" + n % Traffic.ORGANIZATIONS);
        }
        String url = receiver.on(
                "/",
                (request, exchange) -> exchange.sendResponseHeaders(
                        request.attempt() == 1 && request.job().endsWith("7") ? 500 : 200, -1));
        for (int n = 0; n < Traffic.ORGANIZATIONS; n++) {
            db.endpoint("w" + n, "o" + n, url);
        }
        db.sql("""
                create table collected (id text, heard boolean, garbage boolean, held boolean, content text,
                    place serial);
                create index on collected (id);
                create table restored (id text, equal boolean);
                create table held (namespace text);
                create table slow ();
                create function content(ingest_job) returns text language sql as $$
                    select md5((to_jsonb($1) - 'updatedAt' - 'extra')::text) $$;
                create function note() returns trigger language plpgsql as $$ begin
                    if tg_op = 'INSERT' then
                        insert into restored select new.id, content = content(new) from collected where id = new.id
                        order by place desc limit 1;
                        return new;
                    elsif old.id ~ '[-0]13$' then
                        raise 'on legal hold';
                    end if;
                    perform pg_sleep(0.3) from slow;
                    insert into collected select old.id, o."webhookEnabled", old.status = 'COMPLETED'
                        and n.status = 'ACTIVE' and o.status = 'ACTIVE'
                        and old."updatedAt" < '2025-01-01', exists (select from held where n.id like namespace),
                        content(old)
                    from namespace n join organization o on o.id = n."organizationId" where n.id = old."namespaceId";
                    return old;
                end $$;
                create trigger note before delete on ingest_job for each row
                when (current_setting('application_name') = 'ingest-gc') execute function note();
                create trigger note_return after insert on ingest_job for each row
                when (current_setting('application_name') = 'ingest-gc') execute function note()""");
    }

    private void torment(int count) {
        command("settings set max-rate=200 webhook-allow=127.0.0.1 --yes");
        List<Fault> round = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            awaitProgress();
            if (round.isEmpty()) {
                Collections.addAll(round, Fault.values());
                Collections.shuffle(round, random);
            }
            Fault fault = round.remove(0);
            pause(random.nextInt(400));
            inject(fault, random.nextInt(collectors.length));
            faults.merge(fault, 1, Integer::sum);
        }
        awaitProgress();
    }

    /** A fault that meets no running collector proves nothing. */
    private void awaitProgress() {
        long before = db.count("collected");
        Awaitility.await().pollInSameThread().atMost(Duration.ofMinutes(1)).until(() -> {
            for (int i = 0; i < collectors.length; i++) {
                if (collectors[i] != null && !collectors[i].isAlive()) {
                    throw new AssertionError("a collector ended by itself:\n" + collectors[i].err());
                } else if (collectors[i] == null) {
                    collectors[i] = new Jar(
                            Bench.ours(),
                            Map.of("DATABASE_URL", db.url(proxy.port())),
                            "serve",
                            "--schedule=* * * * * ?",
                            "--listen=127.0.0.1:0",
                            "--batch-size=5",
                            "--webhook-timeout=1s",
                            "--webhook-backoff=50ms");
                }
            }
            return db.count("collected") > before;
        });
    }

    private void inject(Fault fault, int place) {
        Jar victim = collectors[place];
        switch (fault) {
            case KILL -> {
                victim.close();
                collectors[place] = null;
                // Waiting for its lease to lapse would be most of the soak's time.
                db.sql("update ingest_gc.lease set expires_at = now()");
            }
            case TERMINATE -> {
                victim.signal("TERM");
                victim.await(10);
                collectors[place] = null;
            }
            case FREEZE -> {
                victim.signal("STOP");
                pause(1_500);
                victim.signal("CONT");
            }
            case SERVER_CRASH -> {
                db.close();
                server.down("immediate");
                server.up();
            }
            case CUT_CONNECTIONS -> proxy.cut();
            case LOST_BATCH_COMMIT -> loseCommit(Statement.DELETE);
            case LOST_WEBHOOK_COMMIT -> loseCommit(random.nextBoolean() ? Statement.CLAIM : Statement.SETTLE);
            case LAPSED_LEASE -> db.sql("update ingest_gc.lease set expires_at = now()");
            case RESTORE -> restore();
            case HOLD -> hold("n" + random.nextInt(Traffic.NAMESPACES));
            case PAUSE -> hold("%");
            case HOST_MIGRATION -> migrate();
        }
    }

    /** It loses a COMMIT too, and half of the jobs become garbage again. */
    private void restore() {
        List<String> jobs = db.sql("select id from collected where id !~ '-.*-' order by place desc limit 20");
        proxy.loseCommit(Statement.RESTORE, randomLoss(), 1);
        command("restore " + String.join(" ", jobs));
        db.sql("update ingest_job set \"updatedAt\" = '2024-01-01' where id = any(?)", (Object)
                jobs.subList(0, jobs.size() / 2).toArray(String[]::new));
    }

    private void hold(String namespace) {
        boolean everything = namespace.equals("%");
        command(everything ? "pause" : "hold " + namespace);
        db.sql("insert into held values (?)", namespace);
        long attempts = db.count("ingest_gc.attempt");
        pause(1_200);
        claimsWhilePaused += everything ? db.count("ingest_gc.attempt") - attempts : 0;
        db.sql("delete from held");
        command(everything ? "resume" : "release " + namespace);
    }

    /** It begins while a batch holds its jobs, takes two tables in either order, and changes the form of the copies. */
    private void migrate() {
        List<String> tables = new ArrayList<>(List.of("document", "ingest_job", "namespace", "organization"));
        Collections.shuffle(tables, random);
        db.sql("insert into slow default values");
        Awaitility.await()
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(10))
                .atMost(Duration.ofMinutes(1))
                .until(() ->
                        db.count("pg_stat_activity where application_name = 'ingest-gc' and wait_event = 'PgSleep'")
                                > 0);
        db.sql("delete from slow");
        traffic.migrate(db, """
                create index one on %s (status); select pg_sleep(0.1); create index other on %s (status);
                    drop index one, other;
                alter table ingest_job drop if exists extra,
                    add extra text default 'x'""".formatted(tables.get(0), tables.get(1)));
    }

    /** In this process, since a new one would take longer than the fault. */
    private void command(String line) {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        int exit = Cli.run(
                List.of(line.split(" ", -1)),
                Map.of("DATABASE_URL", db.url(proxy.port())),
                out,
                Optional.empty(),
                new Cancellation());
        new Result(exit, out.toString(UTF_8), line).ok();
    }

    private Loss randomLoss() {
        List<Loss> losses = List.of(Loss.values());
        return losses.get(random.nextInt(losses.size()));
    }

    private void loseCommit(Statement statement) {
        int before = proxy.lostCommits();
        proxy.loseCommit(statement, randomLoss(), 1);
        Awaitility.await().atMost(Duration.ofMinutes(1)).until(() -> proxy.lostCommits() > before);
    }

    /** Kills both, and lets one last run finish what they left, without waiting for their claims to lapse. */
    private void drain() {
        List.of(collectors).forEach(Jar::close);
        db.sql("update ingest_gc.lease set expires_at = now(); update ingest_gc.delivery set due_at = now()"
                + " where state = 'pending'");
        Jar.run(db.url(), "sweep", "--webhook-backoff=50ms");
    }

    private List<String> judge() {
        List<Request> requests = receiver.requests();
        Map<String, Set<String>> bodies =
                requests.stream().collect(groupingBy(Request::job, mapping(Request::body, toSet())));
        Set<String> documents = new HashSet<>(db.sql("select \"ingestJobId\" from document"));
        // A job has an event for each time that it was collected, but a restore may have cancelled one.
        List<String[]> fates = db
                .sql("select id, count(*), (select count(*) from restored r where r.id = c.id)"
                        + " from collected c where heard group by id")
                .stream()
                .map(row -> row.split(" ", -1))
                .toList();
        Set<String> owed = fates.stream().map(fate -> fate[0]).collect(toSet());
        Map<String, Long> breaches = new LinkedHashMap<>();
        breaches.put(
                "committed documents missing",
                traffic.documented.stream()
                        .filter(job -> !documents.contains(job))
                        .count());
        breaches.put("jobs deleted against the rule", db.count("collected where not garbage"));
        breaches.put("counters that differ from their rows", (long) db.drift().size());
        breaches.put("jobs deleted under a hold or pause", db.count("collected where held"));
        breaches.put("webhooks claimed during a pause", claimsWhilePaused);
        breaches.put("restored jobs that differ", db.count("restored where not equal"));
        breaches.put(
                "garbage left that nothing rejects",
                db.sql(Rivals.ANTI_JOIN).stream()
                        .filter(job -> !job.matches(".*[-0]13"))
                        .count());
        breaches.put(
                "collected jobs with too few or too many events",
                fates.stream()
                        .filter(fate -> {
                            int events = bodies.getOrDefault(fate[0], Set.of()).size();
                            return events > Integer.parseInt(fate[1])
                                    || events < Integer.parseInt(fate[1]) - Integer.parseInt(fate[2]);
                        })
                        .count());
        breaches.put(
                "events for jobs that were not collected",
                bodies.keySet().stream().filter(job -> !owed.contains(job)).count());
        breaches.put(
                "deliveries not delivered",
                db.count("ingest_gc.delivery where state <> 'delivered' and reason is distinct"
                        + " from 'the job was restored'"));
        breaches.put(
                "attempt numbers repeated",
                requests.size()
                        - requests.stream()
                                .map(request -> request.event() + " " + request.attempt())
                                .distinct()
                                .count());
        breaches.put("deadlocks that the host lost", (long) traffic.deadlocks.get());

        System.out.printf(
                "faults: %s%nhost transactions: %d%ndocuments added to garbage: %d%njobs collected:"
                        + " %d%njobs restored: %d%njobs rejected: %d%nevents: %d%nrequests: %d%n",
                faults,
                traffic.commits.get(),
                traffic.documented.size(),
                db.count("collected"),
                db.count("restored"),
                db.count("ingest_gc.rejected"),
                bodies.values().stream().mapToInt(Set::size).sum(),
                requests.size());
        breaches.forEach((promise, count) -> System.out.println(promise + ": " + count));
        return breaches.keySet().stream()
                .filter(promise -> breaches.get(promise) != 0)
                .toList();
    }
}
