package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.Home;
import ingestgc.db.Migrations;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "migrate", description = "Create or upgrade the ingest_gc schema.")
final class MigrateCommand extends DatabaseCommand {
    @Option(names = "--adopt", description = "Declare that this database is the real one, after a move.")
    private boolean adopt;

    @Override
    int run(Invocation call) {
        Database db = call.database();
        int applied = Migrations.LATEST - Migrations.apply(db);
        if (adopt) {
            Home.adopt(db);
        }
        record Migrated(int version, int applied, boolean adopted) {}
        call.show(
                new Migrated(Migrations.LATEST, applied, adopt),
                out -> out.line("The ingest_gc schema is at version " + Migrations.LATEST + ". Migrations applied: "
                        + applied + "." + (adopt ? " This database now counts as the real one." : "")));
        return 0;
    }
}
