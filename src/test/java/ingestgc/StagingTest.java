package ingestgc;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the manual's commands for refreshing a staging database from a dump of production. */
@Tag("slow")
class StagingTest extends Scenario {
    @Test
    void theManualsCommandsWorkAfterARestoreWithoutOwnersOrPrivileges(@TempDir Path folder) {
        // The script names its role, and roles belong to the whole server.
        Postgres server = ownServer("-c fsync=off");
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.sql(read("sql/role.sql"));
        db.sql("alter role ingest_gc password '" + Postgres.PASSWORD + "'");
        environment.put("DATABASE_URL", db.url("ingest_gc"));
        allowLoopback();
        String dump = folder.resolve("dump").toString();
        Programs.run(List.of(installed("pg_dump").toString(), "-Fc", "-f", dump, libpqUrl(db)));
        db.sql("create database staging");
        HostDb staging = own(new HostDb(server, "staging"));
        Programs.run(
                List.of(installed("pg_restore").toString(), "--no-owner", "--no-acl", "-d", libpqUrl(staging), dump));
        environment.put("DATABASE_URL", staging.url("ingest_gc"));
        environment.put("INGEST_GC_WEBHOOKS", "off");

        String section = read("docs/database.md").split("### Staging", 2)[1].split("\n#", 2)[0];
        for (String line : section.lines()
                .filter(text -> text.startsWith("    "))
                .map(String::strip)
                .toList()) {
            if (line.startsWith("ingest-gc ")) {
                cli(line.substring("ingest-gc ".length())).ok();
            } else {
                String command = line.replace("psql", installed("psql").toString())
                        .replace(
                                "sql/role", Path.of("sql/role").toAbsolutePath().toString());
                Programs.run(List.of("env", "ADMIN_URL=" + libpqUrl(staging), "sh", "-c", command));
            }
        }

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(staging.survivors()).isEmpty();
        assertThat(receiver.requests()).isEmpty();
        assertSurvivors("j1");
    }

    private static String libpqUrl(HostDb database) {
        return database.url().replace("+", "%2B");
    }
}
