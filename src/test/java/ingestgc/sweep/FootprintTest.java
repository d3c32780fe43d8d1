package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Statement;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What a DBA sees of us: in the server's log, and in its statistics. */
class FootprintTest extends Scenario {
    @Test
    void contentionLogsNothingAndARejectedJobAFewLines() {
        Postgres server = ownServer("-c fsync=off -c log_checkpoints=off");
        db.jobs("j", 200, "n1");
        db.namespace("n2", "o2").jobs("k", 200, "n2");
        cli("migrate").ok();
        HostDb locked = host("update organization set name = 'locked' where id = 'o1'");
        int before = server.log().length();

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 200 deleted, 200 skipped, 0 failed");
        assertThat(server.log().substring(before)).isEmpty();

        locked.sql("commit");
        beforeEachDelete("if old.id = 'j00042' then raise 'on legal hold'; end if");
        assertThat(sweep().number("failed")).isOne();
        assertThat(server.log().substring(before))
                .contains("j00042: on legal hold")
                .hasSizeLessThan(400);
    }

    @Test
    void anotherRunAddsNoStatementToTheStatistics() {
        ownServer("-c fsync=off -c shared_preload_libraries=pg_stat_statements -c pg_stat_statements.track=all");
        db.sql("create extension pg_stat_statements");
        db.endpoint("w1", "o1", receiver.url("/"));
        List<Long> entries = new ArrayList<>();
        for (int run = 1; run <= 4; run++) {
            db.jobs("j" + run, 3, "n1");
            db.namespace("m" + run, "o1").jobs("k" + run, 3, "m" + run);
            sweep().ok();
            entries.add(db.count("pg_stat_statements"));
        }

        assertThat(entries.get(3)).isEqualTo(entries.get(2));
    }

    @Test
    void everyStatementSaysWhereItComesFromAndNoDeleteOrUpdateLacksAWhere() {
        Postgres server = ownServer("-c fsync=off -c log_line_prefix=%a:");
        db.jobs("j", 3, "n1");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410), Receiver.status(500), Receiver.status(200)));
        cli("migrate").ok();
        db.sql(read("sql/watch.sql") + "alter database " + db.name + " set log_statement = 'all'");
        List<String> commands = List.of(
                "migrate",
                "settings set grace=2d --yes",
                "settings unset grace --yes",
                "doctor",
                "sweep",
                "retry --all",
                "deliver",
                "replay --endpoint w1 --since 1d",
                "forget --all",
                "status",
                "history",
                "explain j00001",
                "restore j00001 --hold",
                "release j00001",
                "hold n1 --for 1ms",
                "erase o1",
                "pause",
                "resume",
                "reconcile --fix --counters jobs,documents,pages");
        commands.forEach(command -> cli(command).ok());
        db.sql("update ingest_gc.home set database = 1");
        cli("migrate --adopt").ok();
        // `serve` runs the statements of `sweep` and `deliver`.
        assertThat(Pattern.compile("(?m)^  ([a-z]+)  ")
                        .matcher(cli("--help").out())
                        .results()
                        .map(name -> name.group(1)))
                .hasSizeGreaterThan(15)
                .isSubsetOf(Stream.concat(
                                Stream.of("serve", "completion"),
                                commands.stream().map(line -> line.split(" ", 2)[0]))
                        .toList());

        List<String> statements = Pattern.compile(
                        "(?s)ingest-gc:LOG:  (?:statement|execute [^:]+): \\s*(.*?)\\n(?!\\t)")
                .matcher(server.log())
                .results()
                .map(match -> match.group(1))
                // The driver writes its own statements in capitals.
                .filter(statement -> !statement.matches("(?s)|[A-Z].*|.*SHOW .*"))
                .toList();
        assertThat(statements).hasSizeGreaterThan(100).allMatch(statement -> statement.startsWith("/* ingest-gc: "));
        assertThat(Stream.concat(statements.stream(), scripts()).flatMap(FootprintTest::changes))
                .hasSizeGreaterThan(30)
                .allMatch(change -> change.contains("where"));
    }

    /** Each DELETE and UPDATE, without whatever it has in parentheses. */
    private static Stream<String> changes(String statement) {
        String text = statement.replaceAll("'[^'\\n]*'|--.*", "");
        return Pattern.compile("\\b(delete from|update) \"?(public|ingest_gc)")
                .matcher(text)
                .results()
                .map(start -> {
                    StringBuilder own = new StringBuilder();
                    int depth = 0;
                    for (int i = start.start(); i < text.length() && depth >= 0 && text.charAt(i) != ';'; i++) {
                        depth += text.charAt(i) == '(' ? 1 : text.charAt(i) == ')' ? -1 : 0;
                        own.append(depth == 0 ? text.charAt(i) : ' ');
                    }
                    return own.toString();
                });
    }

    /**
     * The watch and the migrations, but for the third, whose UPDATE of all events runs only where format 2 has stored
     * some.
     */
    private static Stream<String> scripts() {
        return Stream.of(new File("sql").list())
                .filter(name -> name.matches("(?!003)\\d.*|watch.sql"))
                .map(name -> read("sql/" + name));
    }

    @Test
    void anAuditOfWritesShowsEveryChangeToAgentsetsTables() {
        assumeTrue(db.count("pg_available_extensions where name = 'pgaudit'") > 0, "pgaudit is not installed");
        Postgres server = ownServer("-c fsync=off -c shared_preload_libraries=pgaudit");
        db.job("j1", "n1");
        cli("migrate").ok();
        db.sql("create extension pgaudit; alter database " + db.name + " set pgaudit.log = 'write'");

        sweep().ok();
        cli("restore j1").ok();

        assertThat(server.log().split("AUDIT: "))
                .filteredOn(entry -> entry.contains(",WRITE,"))
                .anyMatch(entry -> entry.contains(Statement.DELETE.text))
                .anyMatch(entry -> entry.matches("(?s).*,UPDATE,,,.update public.namespace n.*"))
                .anyMatch(entry -> entry.matches("(?s).*,UPDATE,,,.update public.organization o.*"))
                .anyMatch(entry -> entry.matches("(?s).*,INSERT,,,.insert into public.ingest_job.*"));
    }

    @Test
    void neonsStorageIsNoReplica() {
        Postgres primary = ownServer("-c fsync=off");
        db.job("j1", "n1");
        db.close();
        HostDb storage = own(new HostDb(own(primary.standby()), db.name));
        storage.sql("alter system set primary_conninfo = '"
                + storage.sql("show primary_conninfo").get(0) + " application_name=walproposer'");
        storage.sql("select pg_reload_conf()");
        until(() -> db.count("pg_stat_replication where application_name = 'walproposer'") == 1);
        storage.sql("select pg_wal_replay_pause()");
        until(() -> db.sql("update organization set name = random(); select 1").isEmpty()
                && db.count("pg_stat_replication where application_name = 'walproposer'"
                                + " and replay_lag > '1 ms' and replay_lsn < flush_lsn")
                        == 1);

        assertThat(sweep("--max-replica-lag 1ms --max-duration 20s").outcome())
                .isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(cli("doctor --max-replica-lag 1ms").out()).contains("none is connected");
    }
}
