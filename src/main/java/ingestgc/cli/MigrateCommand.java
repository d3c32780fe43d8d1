package ingestgc.cli;

import ingestgc.db.Migrations;
import picocli.CommandLine.Command;

@Command(name = "migrate", description = "Create or upgrade the ingest_gc schema.")
final class MigrateCommand extends DatabaseCommand {
    @Override
    int run(Invocation call) {
        int applied = Migrations.LATEST - Migrations.apply(call.database());
        record Migrated(int version, int applied) {}
        call.show(
                new Migrated(Migrations.LATEST, applied),
                out -> out.line("The ingest_gc schema is at version " + Migrations.LATEST + ". Migrations applied: "
                        + applied + "."));
        return 0;
    }
}
