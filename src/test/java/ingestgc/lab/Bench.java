package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Installation;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Result;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.postgresql.Driver;

/** What the benchmark's cases share: the server, the figures, and ways to run and watch the jar. */
public record Bench(Postgres server, Figures figures) {
    static final int RUNS = Integer.getInteger("runs", 5);
    static final int SLOW_RUNS = Math.min(3, RUNS);

    HostDb workload(int jobs, int namespaces, int emptyPerMille) {
        return HostDb.create(server).workload(jobs, namespaces, emptyPerMille);
    }

    /** Gives the contender a fresh copy. Afterwards no garbage may be left, no document gone and no counter wrong. */
    static void collect(HostDb template, Consumer<HostDb> contender) {
        HostDb db = template.copy();
        long documents = db.count("document");
        db.sql("checkpoint");
        contender.accept(db);
        assertThat(db.sql(Rivals.ANTI_JOIN)).isEmpty();
        assertThat(db.count("document")).isEqualTo(documents);
        assertThat(db.drift()).isEmpty();
        db.drop();
    }

    static Jar start(String url, String line) {
        return start(ours(), url, line);
    }

    static List<String> ours() {
        return List.of(Installation.launcher().toString());
    }

    /** The launchers of the earlier releases that {@code -Dearlier=PATH,PATH} names, by their versions. */
    static Map<String, List<String>> earlierReleases() {
        Map<String, List<String>> releases = new LinkedHashMap<>();
        Stream.of(System.getProperty("earlier", "").split(",", -1))
                .filter(path -> !path.isEmpty())
                .forEach(path ->
                        releases.put(Programs.run(List.of(path, "--version")).strip(), List.of(path)));
        return releases;
    }

    /** The first of them. */
    static Optional<List<String>> earlier() {
        return earlierReleases().values().stream().findFirst();
    }

    static Jar start(List<String> program, String url, String line) {
        return new Jar(
                program,
                Map.of("DATABASE_URL", url),
                (line + " --max-jobs=9999999 --webhook-allow=127.0.0.1 --webhook-linger=0").split(" +", -1));
    }

    static Result run(String url, String line) {
        return start(url, line).await(600).ok();
    }

    /** Returns {@code sweepMillis}. */
    static double sweep(String url, String flags) {
        return (double) run(url, "sweep --json " + flags).number("sweepMillis");
    }

    /** The same, but it is killed once it has collected, and sends little. */
    static double sweepOnly(HostDb db, String url) {
        return sweepOnly(ours(), db, url);
    }

    static double sweepOnly(List<String> program, HostDb db, String url) {
        start(program, db.url(), "migrate").await(600).ok();
        try (Jar jar = start(program, url, "sweep")) {
            while (jar.isAlive() && db.count("ingest_gc.run where finished_at is not null") == 0) {
                Programs.pause(200);
            }
        }
        return (double) db.number("select sweep_millis from ingest_gc.run");
    }

    static double preview(HostDb db) {
        Result result = run(db.url(), "sweep --dry-run --json");
        assertThat(result.number("eligible")).isEqualTo(db.sql(Rivals.ANTI_JOIN).size());
        return (double) result.number("sweepMillis");
    }

    static void rival(HostDb db, String name) {
        List<String> command = new ArrayList<>(List.of(Jar.JAVA));
        command.addAll(Jar.FLAGS);
        command.addAll(List.of(
                "-cp",
                location(Rivals.class) + File.pathSeparator + location(Driver.class),
                Rivals.class.getName(),
                name,
                db.jdbcUrl()));
        Programs.run(command);
    }

    /**
     * The longest that a sweep held a counter row. That is at most the time from the end of a batch's DELETE to its
     * commit, or, if the batch waited for an owner, from its start.
     */
    static double longestHold(HostDb db, Runnable sweep) {
        db.sql("""
                create table deletes (batch text default current_setting('ingest_gc.batch', true),
                    written timestamptz default
                    case coalesce(current_setting('ingest_gc.awaited', true),
                        current_setting('ingest_gc.owner_to_await', true)) when '{}' then clock_timestamp()
                            else now() end);
                create function note_end() returns trigger language plpgsql as $$ begin insert into deletes default
                    values; return null; end $$;
                create trigger note_end after delete on ingest_job execute function note_end()""");
        sweep.run();
        return (double) db.number("select ceil(extract(epoch from max(committed - written)) * 1000)"
                + " from (select max(pg_xact_commit_timestamp(xmin)) as committed,"
                + " max(written) as written from deletes group by batch) batches");
    }

    static void endpointInEachOrganization(HostDb db, String url) {
        db.sql("""
                insert into "Webhook" (id, "organizationId", name, url, secret, triggers, "updatedAt")
                select id, id, '', ?, ?, '["ingest_job.deleted"]', now() from organization;
                update organization set "webhookEnabled" = true""", url, HostDb.SECRET);
    }

    static double millis(Runnable work) {
        long start = System.nanoTime();
        work.run();
        return (System.nanoTime() - start) / 1e6;
    }

    private static Path location(Class<?> type) {
        return Programs.unchecked(() ->
                Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI()));
    }

    static double sweepPerJob(HostDb db) {
        Result result = run(db.url(), "sweep --json");
        return (double) result.number("sweepMillis") / result.number("deleted");
    }
}
