package ingestgc.safety;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Everything here runs as the role of {@code sql/role.sql}. */
@Tag("unmigrated")
class SafetyChecksTest extends Scenario {
    @Test
    void doctorCallsNoCheckOkThatItCouldNotMake() {
        db.sql("revoke usage on schema public from public, " + role);

        assertThat(cli("doctor").out()).containsPattern("foreign keys +skipped");
    }

    private String role;

    @BeforeEach
    void leastPrivilege() throws Exception {
        db.job("j1", "n1");
        role = scheduledRole("sql/role.sql");
    }

    @Test
    void theWholeProductRunsAsThatRole() {
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410), Receiver.status(200)));
        db.endpoint("w2", "o1", "not a URL");
        db.sql("update namespace set \"totalIngestJobs\" = 5");

        for (String command : List.of(
                "doctor",
                "sweep --dry-run --namespace n1",
                "explain j1",
                "migrate",
                "settings set webhook-allow=127.0.0.1 --yes",
                "settings",
                "reconcile --counters documents",
                "reconcile --fix --counters jobs,documents",
                "hold o1",
                "release o1",
                "pause",
                "resume",
                "explain",
                "sweep --organization o1",
                "status",
                "forget --endpoint w2",
                "retry --all",
                "deliver",
                "history",
                "replay --endpoint w1 --since 1d",
                "deliver",
                "explain j1",
                "doctor")) {
            assertThat(cli(command).ok().err()).doesNotContain("ERROR");
        }

        assertSurvivors();
        assertThat(deliveries())
                .satisfiesExactly(
                        first -> assertThat(first).isEqualTo("delivered 3"),
                        second -> assertThat(second).startsWith("forgotten 1"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            drop table "NamespaceWebhook" | the table NamespaceWebhook is missing | false
            alter table ingest_job drop error | the column "error" of ingest_job is missing | false
            revoke delete on ingest_job from ROLE | lacks delete on | true
            revoke update on ingest_job from ROLE | lacks update ("updatedAt") on | true
            revoke update on organization from ROLE | lacks update ("totalIngestJobs") on | true
            revoke select on document from ROLE | lacks select ("ingestJobId") on | true
            revoke select (secret) on "Webhook" from ROLE | lacks select ("secret") on | true
            revoke usage on schema public from ROLE, public | lacks usage on schema public | true
            drop schema ingest_gc | may not create the schema ingest_gc | true
            drop schema ingest_gc; create schema ingest_gc | lacks usage on schema ingest_gc | true
            alter table document enable row level security | row-level security on document | true
            alter table "NamespaceWebhook" enable row level security | row-level security on NamespaceWebhook | true
            alter table document drop constraint "document_ingestJobId_fkey" | to ingest_job is missing | true
            alter table document disable trigger all | is not enforced | true
            alter role ROLE set session_replication_role = replica | is not enforced | false
            create table heir () inherits (document) | heir inherits from document | false
            alter table document drop "createdAt" | no index on document starts with ingestJobId | true
            create table notes (job text references ingest_job on delete cascade) | unknown table public.notes | false
            alter table document add origin text references ingest_job on delete cascade | document_origin_fkey | false
            """)
    void anUnsafeDatabaseIsRefusedAndTheDoctorsSqlMendsIt(String damage, String problem, boolean mendable) {
        db.sql(damage.replace("ROLE", role));

        Result refused = sweep();
        Result doctor = cli("doctor");

        assertThat(refused.outcome()).isEqualTo("exit 3, error: 0 deleted, 0 skipped, 0 failed");
        assertThat(refused.err()).contains(problem).hasLineCount(1);
        assertThat(db.count("pg_tables where schemaname = 'ingest_gc'")).isZero();
        assertSurvivors("j1");
        assertThat(doctor.exit()).isEqualTo(3);
        assertThat(doctor.out()).contains(problem);
        if (mendable) {
            doctor.out().substring(doctor.out().indexOf("run:") + 4).lines().forEach(db::sql);
            assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        }
    }

    @Test
    void aKeyThatIsNotEnforcedIsMended() {
        assumeTrue(db.number("show server_version_num") >= 180_000);
        db.sql("alter table document alter constraint \"document_ingestJobId_fkey\" not enforced");
        assertThat(sweep().exit()).isEqualTo(3);

        db.sql(cli("doctor --json").at("checks/6/fix"));

        sweep().ok();
    }

    @Test
    void partitionedDocumentsAreSafeUnlessAPartitionsTriggersAreOff() {
        db.sql("""
                drop table document;
                create table document ("ingestJobId" text references ingest_job on delete cascade,
                    "namespaceId" text) partition by hash ("ingestJobId");
                create table part0 partition of document for values with (modulus 2, remainder 0);
                create table part1 partition of document for values with (modulus 2, remainder 1);
                create index on document ("ingestJobId"); grant select on document to %s;
                alter table part1 disable trigger all""".formatted(role));
        assertThat(sweep().exit()).isEqualTo(3);

        db.sql(cli("doctor --json").at("checks/6/fix"));

        assertThat(sweep().number("deleted")).isOne();
    }

    @Test
    void rowLevelSecurityGetsOneMessageEverywhereAndTheTablesOwnerCanMendIt() {
        db.sql("create role owner_%1$s; alter table organization owner to owner_%1$s, enable row level security"
                .formatted(db.name));
        for (String command : List.of(
                "sweep",
                "sweep --dry-run",
                "explain j1",
                "explain",
                "reconcile",
                "hold j1",
                "deliver",
                "restore j1",
                "history --organization o1")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.err()).contains("row-level security on organization could hide rows");
        }

        db.sql("set role owner_" + db.name + ";" + cli("doctor --json").at("checks/5/fix") + "reset role");
        assertThat(sweep().number("deleted")).isOne();

        db.sql("create policy narrow on organization as restrictive using (false)");
        assertThat(sweep().exit()).isEqualTo(3);
    }

    @Test
    void theRoleScriptWorksTwiceAfterAnotherRolesSweepAndInASecondDatabase() {
        Postgres server = ownServer("-c fsync=off");
        db.sql(("create role admin login createrole createdb password '%s';"
                        + " alter database %s owner to admin; grant all on schema public to admin")
                .formatted(Postgres.PASSWORD, db.name));
        db.sql("select format('alter table %I owner to admin', tablename) from pg_tables where schemaname = 'public'")
                .forEach(db::sql);
        environment.put("DATABASE_URL", db.url("admin"));
        sweep().ok();

        db.sql("set role admin;" + read("sql/role.sql").repeat(2) + "reset role; alter role ingest_gc password '"
                + Postgres.PASSWORD + "'");
        HostDb second = own(HostDb.create(server));
        second.sql(read("sql/role.sql"));

        for (HostDb each : List.of(db, second.namespace("n1", "o1"))) {
            each.job("j2", "n1");
            environment.put("DATABASE_URL", each.url("ingest_gc"));
            assertThat(sweep().ok().at("deleted", "undo")).isEqualTo("1 true");
        }
    }

    @Test
    void theDoctorWarnsWhereNoReplicaIsInSight() {
        db.sql("grant pg_read_all_stats to " + role);

        assertThat(cli("doctor --max-replica-lag 1s").ok().out()).containsPattern("replicas +warn +none is connected");
    }

    @Test
    void aRoleThatCannotWriteOurTablesIsRefused() {
        sweep().ok();
        db.sql("revoke insert on ingest_gc.event from " + role);

        assertThat(sweep().exit()).isEqualTo(3);
        assertThat(cli("doctor").out()).contains("on all tables in schema ingest_gc to " + role);
    }

    @Test
    void theDoctorNoticesAMissingIndexAndWritesNothing() {
        db.sql("select format('drop index %I', indexname) from pg_indexes where indexname like 'document_ingestJobId%'")
                .forEach(db::sql);

        Result doctor = cli("doctor --json");

        assertThat(doctor.at("ok", "checks/1/result", "checks/7/check", "checks/7/result"))
                .isEqualTo("false warn index FAIL");
        assertThat(db.count("pg_tables where schemaname = 'ingest_gc'")).isZero();
        db.sql(doctor.at("checks/7/fix"));
        assertThat(cli("doctor").ok().out()).contains("Ready to sweep.");
    }

    @Test
    void theDoctorDoesNotWaitForADatabaseThatIsDown() {
        environment.put("DATABASE_URL", db.url(Programs.freePort()));

        Result doctor = cli("doctor");

        assertThat(doctor.exit()).isOne();
        assertThat(doctor.out()).contains("connection  FAIL").doesNotContain(Postgres.PASSWORD);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "delete to ingest_job do instead update ingest_job set name = 'deleted'"
                        + " where id = old.id returning ingest_job.*",
                "update to namespace do instead nothing",
                "update to organization do instead nothing"
            })
    void aRewriteRuleOnWhatABatchChangesIsRefusedByName(String rule) {
        db.job("ruled", "n1");
        db.sql("create rule soft as on " + rule);

        Result result = sweep();
        assertThat(result.outcome()).isEqualTo("exit 3, error: 0 deleted, 0 skipped, 0 failed");
        assertThat(result.err()).contains("the rule soft rewrites");
        assertThat(cli("doctor").out()).contains("disable rule soft");
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void quotingAllIdentifiersHidesNoForeignKey() {
        db.job("quoted", "n1");
        db.sql("alter database " + db.name + " set quote_all_identifiers = on");

        assertThat(cli("doctor").ok().out()).contains("Ready to sweep");
        assertThat(sweep().ok().number("deleted")).isPositive();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void doctorIsNotReadyWhereEveryBatchWouldFailAndLeavesNothingBehind(boolean migrated) {
        environment.put("DATABASE_URL", db.url());
        db.sql("drop schema if exists ingest_gc cascade");
        cli(migrated ? "migrate" : "status").ok();
        db.job("frozen", "n1");
        String before = ourRows();
        cli("doctor").ok();
        db.sql("""
                create function frozen() returns trigger language plpgsql as $$ begin raise 'frozen for the audit';
                    end $$;
                create trigger frozen before update on organization execute function frozen()""");

        Result doctor = cli("doctor");
        assertThat(doctor.exit()).isEqualTo(3);
        assertThat(doctor.out()).contains("every batch would fail", "frozen for the audit", "Not ready");
        assertThat(ourRows()).isEqualTo(before);
        assertThat(sweep().exit()).isEqualTo(3);
    }

    @Test
    void theGuidesStepsForLeavingWorkForAnAdministratorWhoIsNoSuperuser() {
        ownServer("-c fsync=off");
        db.sql(("create role admin login createrole password '%s';"
                        + " alter database %s owner to admin; grant all on schema public to admin")
                .formatted(Postgres.PASSWORD, db.name));
        db.sql("select format('alter table %I owner to admin', tablename) from pg_tables where schemaname = 'public'")
                .forEach(db::sql);
        environment.put("DATABASE_URL", db.url("admin"));
        db.sql("set role admin;" + read("sql/role.sql") + read("sql/watch.sql"));
        cli("migrate").ok();
        db.sql(read("sql/reader.sql") + read("sql/unwatch.sql"));

        read("docs/guide.md")
                .lines()
                .filter(line -> line.startsWith("    drop "))
                .forEach(db::sql);

        assertThat(db.count("pg_roles where rolname ^@ 'ingest_gc'")
                        + db.count("pg_namespace where nspname ^@ 'ingest_gc'"))
                .isZero();
    }
}
