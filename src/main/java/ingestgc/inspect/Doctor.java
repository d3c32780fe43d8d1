package ingestgc.inspect;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.batch.BatchRunner;
import ingestgc.batch.StopReason;
import ingestgc.connect.TlsStatus;
import ingestgc.db.CommitResolver;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUpException;
import ingestgc.db.Sql;
import ingestgc.hold.Pause;
import ingestgc.input.UsageException;
import ingestgc.rule.Rules;
import ingestgc.rule.Scope;
import ingestgc.run.Failure;
import ingestgc.run.Preflight;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import ingestgc.safety.Finding;
import ingestgc.safety.Grants;
import ingestgc.safety.Permission;
import ingestgc.safety.Replicas;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.BackupAccess;
import ingestgc.schema.DatabaseIdentity;
import ingestgc.schema.Migrations;
import ingestgc.schema.Replication;
import ingestgc.schema.SchemaState;
import ingestgc.sweep.CollectTransaction;
import ingestgc.sweep.DryRun;
import ingestgc.sweep.SweepProgress;
import ingestgc.sweep.SweepResult;
import ingestgc.time.Deadline;
import ingestgc.watch.Watch;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Implements the {@code doctor} command, which performs every check that could prevent a run and adds some advice. It
 * does not change the database. The checks are made in the same order as in a run, and the first failure determines the
 * exit code. If a check fails, {@code doctor} therefore has the same exit code as a run would have.
 */
public final class Doctor {
    private static final List<Finding.Check> HAZARDS = List.of(
            Finding.Check.ROW_LEVEL_SECURITY,
            Finding.Check.FOREIGN_KEYS,
            Finding.Check.INDEX,
            Finding.Check.REWRITE_RULES);

    /**
     * The outcome of one check. The {@code result} is {@code ok}, {@code warn}, {@code off}, {@code skipped} or
     * {@code FAIL}. Only {@code FAIL} prevents a run.
     */
    public record Check(String check, String result, String detail, String fix) {
        public boolean fails() {
            return result.equals("FAIL");
        }
    }

    public record Diagnosis(
            boolean ok, List<Check> checks, @JsonIgnore int exitCode) {
        public boolean isComplete() {
            return checks.stream().noneMatch(check -> check.result().equals("skipped"));
        }
    }

    private record Server(String version, String role, String database, boolean readOnly) {}

    private final Database db;
    private final Function<StoredSettings, RunSettings> resolveSettings;
    private RunSettings settings;
    private final List<Check> checks = new ArrayList<>();
    private int exitCode;

    /**
     * Prepares to check the given database for problems that would prevent a run. No check is made until
     * {@link #examine} is called.
     *
     * @param resolveSettings computes a run's settings from the settings stored in the database
     */
    public Doctor(Database db, Function<StoredSettings, RunSettings> resolveSettings) {
        this.db = db;
        this.resolveSettings = resolveSettings;
        this.settings = resolveSettings.apply(StoredSettings.NONE);
    }

    /**
     * Performs all checks and returns their results.
     *
     * @param found receives the stored settings as soon as they have been read
     */
    public Diagnosis examine(Deadline deadline, Consumer<StoredSettings> found) {
        Server server;
        try {
            server = Sql.of("""
                    select current_setting('server_version') as version, quote_ident(current_user) as role,
                           current_database()::text as database,
                           pg_is_in_recovery() or current_setting('default_transaction_read_only')::boolean as read_only
                    """).one(db.pool().withoutRetries(), Server.class);
        } catch (DatabaseException e) {
            return new Diagnosis(false, List.of(new Check("connection", "FAIL", e.getMessage(), "")), Failure.FAILED);
        }
        attempt("subscription", () -> Replication.refuseOnSubscriber(db));
        attempt("schedule", () -> {
            StoredSettings stored = StoredSettings.read(db);
            found.accept(stored);
            settings = resolveSettings.apply(stored);
            settings.requireAccepted();
        });
        Grants grants = Grants.of(db);
        List<Finding> findings = new ArrayList<>(SafetyChecks.findings(db, grants, true));
        boolean noTables = findings.stream().anyMatch(finding -> finding.check() == Finding.Check.SCHEMA);
        findings.addAll(noTables ? List.of() : Preflight.missingGrantsForSettings(db, grants, settings.sweep(), true));
        if (server.readOnly()) {
            findings.add(new Finding(
                    Finding.Check.CONNECTION,
                    "the session is read-only, so only a dry run works",
                    "-- Connect to the primary."));
        }
        report(Finding.Check.CONNECTION, findings, "ok", server.database() + " as " + server.role());
        // An unencrypted connection is only a warning, because TLS may be unnecessary on loopback or a private network.
        TlsStatus link = TlsStatus.of(db.pool().settings());
        add("tls", link.encrypted() ? "ok" : "warn", link.description());
        report(Finding.Check.SERVER_VERSION, findings, "ok", server.version());
        report(Finding.Check.SCHEMA, findings, "ok", "");
        report(Finding.Check.GRANTS, findings, noTables ? "skipped" : "ok", "");
        String withoutFinding = SafetyChecks.canCheckHazards(findings) ? "ok" : "skipped";
        HAZARDS.forEach(check -> report(check, findings, withoutFinding, ""));
        Optional<Rules> rules = exitCode == 0 ? rules() : Optional.empty();
        if (Grants.missingSchemaPrivileges(db, true).isEmpty()) {
            attempt("our schema", () -> add("our schema", "ok", describeSchema()));
        }
        if (!noTables) {
            checks.add(backups());
        }
        if (exitCode == 0) {
            tryRules(rules.orElseThrow(), grants, deadline);
        }
        if (!noTables) {
            optionalGrants(grants);
            checks.add(watch(server.role()));
        }
        return new Diagnosis(exitCode == 0, checks, exitCode);
    }

    private Check backups() {
        List<String> grants = BackupAccess.lackingGrants(db);
        return grants.isEmpty()
                ? new Check("backups", "ok", "", "")
                : new Check(
                        "backups",
                        "warn",
                        "pg_dump fails for the owner of Agentset's tables, because it cannot read the ingest_gc schema",
                        String.join("\n", grants));
    }

    private String describeSchema() {
        SchemaState schema = SchemaState.of(db);
        boolean pending = Migrations.isPending(db, schema);
        if (settings.webhooks().enabled()) {
            DatabaseIdentity.requireReal(db, schema.version());
        }
        if (pending) {
            return "the next run will migrate it to version " + Migrations.LATEST;
        } else if (Pause.isOn(db)) {
            add("pause", "warn", "collecting and sending are paused");
        }
        return "version " + Migrations.LATEST;
    }

    /**
     * Builds the rules that select the jobs to delete, and reports success or failure as the check named
     * {@code settings}. Returns empty if the rules cannot be built from the settings.
     */
    private Optional<Rules> rules() {
        List<Rules> made = new ArrayList<>();
        attempt("settings", () -> {
            made.add(Preflight.rules(db, settings.sweep().selection()));
            add("settings", "ok", settings.scope().equals(Scope.ALL) ? "" : "every listed id is known");
            settings.sweep().selection().grace().warning().ifPresent(warning -> add("grace", "warn", warning));
        });
        return made.stream().findFirst();
    }

    private void tryRules(Rules rules, Grants grants, Deadline deadline) {
        attempt("transaction", () -> rehearse(rules, grants));
        attempt("documents", () -> documents(rules, grants, deadline));
        if (settings.sweep().maxReplicaLag().isPresent()) {
            List<String> replicas = Replicas.names(db);
            if (replicas.isEmpty()) {
                add("replicas", "warn", "none is connected to this server, so max-replica-lag has no effect");
            } else {
                add("replicas", "ok", String.join(", ", replicas));
            }
        }
    }

    /**
     * Tests the transaction that deletes jobs, by running it on an empty batch and rolling it back. If the ingest_gc
     * schema does not exist yet, it is created within that transaction. If the schema is outdated, the test is skipped,
     * because an upgrade could take minutes.
     */
    private void rehearse(Rules rules, Grants grants) {
        SchemaState.Status status = rules.schema().status();
        if (status == SchemaState.Status.OUTDATED) {
            add("transaction", "skipped", "run `ingest-gc migrate`, and then `ingest-gc doctor` again");
            return;
        }
        BatchRunner runner = new BatchRunner(
                new CommitResolver(db, UUID.randomUUID()),
                new CollectTransaction(
                        rules,
                        Preflight.bookkeeping(settings, grants),
                        settings.stored().isCurrent()));
        db.recovery().call(() -> {
            runner.rehearse(status == SchemaState.Status.ABSENT ? Migrations::create : tx -> {});
            return true;
        });
        add("transaction", "ok", "tested on an empty batch, and rolled back");
    }

    private void documents(Rules rules, Grants grants, Deadline deadline) {
        SweepProgress counts = new SweepProgress();
        StopReason stop = new DryRun(
                        db,
                        rules,
                        Preflight.missingDocuments(db, settings.sweep(), grants),
                        settings.sweep(),
                        false,
                        counts)
                .run(deadline, job -> {}, namespace -> {});
        SweepResult next = counts.result();
        boolean cutShort = stop == StopReason.MAX_DURATION || stop == StopReason.INTERRUPTED;
        String forecast = "the next run would delete " + (cutShort ? "at least " : "") + next.eligible() + " jobs";
        next.missing().refusal().ifPresent(why -> {
            throw DatabaseException.unsuitable(forecast + ", but " + why);
        });
        add("documents", "ok", forecast);
        next.missing().warning().ifPresent(why -> add("documents", "warn", why));
    }

    private void optionalGrants(Grants grants) {
        if (settings.sweep().undoWindow().isZero()) {
            add("undo", "off", "undo-window is 0, so no undo copies are kept");
        } else if (grants.allow(Permission.UNDO)) {
            add("undo", "ok", "");
        }
        optionalGrant(
                "names",
                grants.lacking(Permission.ORGANIZATION_NAMES, Permission.EXTERNAL_IDS),
                "without the optional grants, tables omit organizations' names and `history` omits external ids");
        optionalGrant(
                "counters",
                grants.lacking(
                        Permission.COMPARE_DOCUMENTS,
                        Permission.COMPARE_PAGES,
                        Permission.DOCUMENT_IDS,
                        Permission.FIX_DOCUMENTS,
                        Permission.FIX_PAGES),
                "only `reconcile --counters` needs the optional grants");
        optionalGrant(
                "restore",
                grants.lacking(Permission.FIND_RESTORABLE, Permission.RESTORE),
                "this role cannot run `restore`, but scheduled runs do not need that command");
    }

    private void optionalGrant(String check, List<Finding> lacking, String ifLacking) {
        String fix = lacking.stream().map(Finding::fix).collect(joining("\n"));
        checks.add(lacking.isEmpty() ? new Check(check, "ok", "", "") : new Check(check, "off", ifLacking, fix));
    }

    private Check watch(String role) {
        Watch watch = Watch.read(db, true);
        String grants = """
                grant usage on schema ingest_gc_watch to %1$s;
                grant select on all tables in schema ingest_gc_watch to %1$s;
                grant delete on ingest_gc_watch.note to %1$s;""".formatted(role);
        return switch (watch.state()) {
            case ON ->
                new Check(
                        "watch",
                        "ok",
                        "on; notes waiting: " + watch.pendingNoteCount(db).orElse(0L),
                        "");
            case NOT_INSTALLED ->
                new Check("watch", "off", "sql/watch.sql is not installed, so every run reads the whole table", "");
            case UNREADABLE ->
                new Check("watch", "warn", "its tables are unlogged, so only the primary can read them", "");
            case DISABLED ->
                new Check("watch", "warn", "a trigger is disabled or missing: run sql/watch.sql again", "");
            case NOT_GRANTED ->
                new Check("watch", "warn", "this role may not read or delete the watch's notes", grants);
        };
    }

    /**
     * Adds the result of one safety check to the output of the {@code doctor} command. Each problem that the check
     * found becomes a {@code FAIL} entry. If the check found no problems, it gets a single entry.
     *
     * @param kind the check to report. Checks that share a title in the output are reported together.
     * @param findings the problems found by all checks
     * @param otherwise the result to show if this check found no problems, such as {@code ok}
     * @param detail the text to show beside {@code otherwise}
     */
    private void report(Finding.Check kind, List<Finding> findings, String otherwise, String detail) {
        String check = kind.title;
        List<Finding> own = findings.stream()
                .filter(finding -> finding.check().title.equals(check))
                .toList();
        own.forEach(finding -> checks.add(new Check(check, "FAIL", finding.problem(), finding.fix())));
        if (own.isEmpty()) {
            add(check, otherwise, detail);
        } else {
            failWith(Failure.UNSUITABLE);
        }
    }

    /**
     * Runs {@code work}, and reports the named check as failed if {@code work} throws a database or usage error. This
     * lets {@code doctor} call the same methods as a real run, so that both find the same problems.
     */
    private void attempt(String check, Runnable work) {
        try {
            work.run();
        } catch (DatabaseException | GaveUpException | UsageException e) {
            add(check, "FAIL", Failure.of(e).message());
            failWith(Failure.of(e).exitCode());
        }
    }

    private void failWith(int code) {
        exitCode = exitCode == 0 ? code : exitCode;
    }

    private void add(String check, String result, String detail) {
        checks.add(new Check(check, result, detail, ""));
    }
}
