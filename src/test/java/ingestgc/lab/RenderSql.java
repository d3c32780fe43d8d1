package ingestgc.lab;

import ingestgc.batch.BatchRunner;
import ingestgc.connect.DatabaseUrl;
import ingestgc.db.Database;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.host.JobColumns;
import ingestgc.run.Preflight;
import ingestgc.run.StoredSettings;
import ingestgc.settings.Settings;
import ingestgc.sweep.CollectTransaction;
import ingestgc.time.Cancellation;
import ingestgc.time.Deadline;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;

/** Writes the block that a sweep sends under the default settings to a file, in lines that can be read. */
public final class RenderSql {
    public static final Path FILE = Path.of("sql/collect-rendered.sql");

    private static final String HEADER = """
            -- What the server runs for each batch under the default settings, for reading. It is made from batch.sql,
            -- batch-wait.sql and collect.sql by `mvn -q -Dlab=RenderSql`, and differs only in its layout.
            """;

    private RenderSql() {}

    public static void main(String[] args) throws IOException {
        try (Postgres server = Postgres.start("");
                HostDb db = HostDb.create(server)) {
            Files.writeString(FILE, readable(sent(db)));
        }
    }

    /** The block as it is sent to this database. */
    public static String sent(HostDb host) {
        try (Pool pool = new Pool(DatabaseUrl.parse(Map.of("DATABASE_URL", host.url())), 1, false)) {
            Database db = new Database(pool, new Recovery(Duration.ofSeconds(1), Deadline.never(new Cancellation())));
            Preflight preflight =
                    Preflight.run(db, Settings.of(StoredSettings.NONE).runSettings(Settings.Use.SWEEP), true);
            return BatchRunner.render(
                            new CollectTransaction(
                                    preflight.rules(), preflight.bookkeeping(), StoredSettings.NONE.isCurrent()),
                            JobColumns.read(db))
                    .toString();
        }
    }

    public static String readable(String block) {
        return HEADER + SqlLayout.of(block.replaceAll("(?m)^ *-- The (frame|steps) .*(\\n--.*)*\\n", ""));
    }
}
