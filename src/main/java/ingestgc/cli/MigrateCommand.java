package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.TransactionProfile;
import ingestgc.run.StoredSettings;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.Migrations;
import ingestgc.schema.Replication;
import ingestgc.settings.Settings;
import ingestgc.watch.Watch;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/**
 * The {@code migrate} command, which creates or upgrades the {@code ingest_gc} schema. With {@code --adopt}, the
 * command also records that this database is the production database and not a copy of it, so that webhooks may be sent
 * from it.
 */
@Command(
        name = "migrate",
        description = {
            "Create or upgrade the ingest_gc schema.",
            "The schema contains ingest-gc's own tables. A sweep normally creates or upgrades it" + " automatically."
        },
        footer = {"  ingest-gc migrate", "  ingest-gc migrate --adopt"})
final class MigrateCommand extends DatabaseCommand {
    @Option(
            names = "--adopt",
            description = "Record that the database at this address is the real database and not a clone. Use"
                    + " this after the database has moved or its address has changed.")
    private boolean adopt;

    MigrateCommand() {
        super(Set.of());
    }

    @Override
    boolean isAudited(Settings settings) {
        return adopt;
    }

    @Override
    int run(Invocation call) {
        Database db = call.db();
        SafetyChecks.requireAgentset(db);
        if (adopt) {
            Replication.refuseOnSubscriber(db);
        }
        call.warnIfNarrowed();
        int applied = Migrations.LATEST - Migrations.apply(db, adopt);
        call.audit().begin(db);
        if (adopt) {
            db.transaction(TransactionProfile.MIGRATION, tx -> {
                boolean moved = DatabaseIdentity.adopt(tx, db.pool().settings());
                if (moved) {
                    Watch.read(tx, false).restart(tx);
                }
                return moved;
            });
        }
        DatabaseIdentity.announce(db, true);
        record Migrated(int version, int applied, boolean adopted) {}
        call.out()
                .summary(
                        new Migrated(Migrations.LATEST, applied, adopt),
                        "The ingest_gc schema is at version " + Migrations.LATEST + ". Migrations applied: " + applied
                                + "."
                                + (adopt ? " This database is now recorded as the real database, not a clone." : ""));
        if (adopt) {
            call.mentionIfWebhooksAreOff(StoredSettings.read(db));
        }
        return 0;
    }
}
