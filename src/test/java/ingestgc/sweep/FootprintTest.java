package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.lab.HostDb;
import ingestgc.lab.Postgres;
import ingestgc.lab.Receiver;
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
        List.of(
                        "sweep",
                        "retry --all",
                        "replay --endpoint w1 --since 1d",
                        "forget --all",
                        "restore j00001 --hold",
                        "release j00001",
                        "erase o1",
                        "pause",
                        "resume",
                        "reconcile --fix",
                        "migrate --adopt")
                .forEach(command -> cli(command).ok());

        List<String> statements = Pattern.compile(
                        "(?s)ingest-gc:LOG:  (?:statement|execute [^:]+): \\s*(.*?)\\n(?!\\t)")
                .matcher(server.log())
                .results()
                .map(match -> match.group(1))
                // The driver writes its own statements in capitals.
                .filter(statement -> !statement.matches("(?s)|[A-Z].*|.*SHOW .*"))
                .toList();
        assertThat(statements).hasSizeGreaterThan(100).allMatch(statement -> statement.startsWith("/* ingest-gc: "));
        assertThat(Stream.concat(statements.stream(), Stream.of(read("sql/watch.sql")))
                        .flatMap(FootprintTest::changes))
                .hasSizeGreaterThan(30)
                .allMatch(change -> change.contains("where"));
    }

    /** Each DELETE and UPDATE, without whatever it has in parentheses. */
    private static Stream<String> changes(String statement) {
        String text = statement.replaceAll("--.*", "");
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
}
