package ingestgc.watch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WatchTest extends Scenario {
    /** These tests delete documents without lowering Agentset's counters. */
    @BeforeEach
    void acceptMissingDocuments(TestInfo test) {
        if (!test.getTags().contains("unmigrated")) {
            store("max-missing-documents=100%");
        }
    }

    private void install() {
        db.sql(read("sql/watch.sql"));
    }

    private String swept(String flags) {
        return sweep(flags).ok().at("scan", "deleted");
    }

    @Test
    void adoptingAnotherClusterStartsGraceEmptyAfresh() {
        db.job("old", "n1");
        install();
        moveClock("2 days");
        sweep("--grace 99d").ok();
        assertThat(sweep("--dry-run --grace-empty 1d").ok().at("eligible")).isEqualTo("1");

        db.sql("update ingest_gc.home set database = 0");
        cli("migrate --adopt").ok();

        assertThat(swept("--grace-empty 1d")).isEqualTo("full 0");
    }

    @Test
    void afterOneFullScanOnlyNotedJobsAreRead() {
        db.jobs("j", 3, "n1");
        fill("n1");
        db.job("old", "n1");
        db.job("running", "n1", "PROCESSING", "9 days");
        scheduledRole("sql/role.sql");
        install();
        assertThat(swept("")).isEqualTo("full 1");

        db.sql("delete from document where id = 'j00001'; update document set \"ingestJobId\" = 'j00003';"
                + "update ingest_job set status = 'FAILED' where id = 'running'");
        assertThat(cli("status --json").at("watch")).isEqualTo("{\"state\":\"on\",\"notes\":3}");
        assertThat(cli("doctor").out()).contains("notes waiting: 3");
        assertThat(swept("")).isEqualTo("changes 3");
        assertThat(db.count("ingest_gc_watch.note")).isZero();
        assertThat(db.count("ingest_gc.noted")).isZero();

        db.job("unnoted", "n1");
        db.sql("delete from ingest_gc_watch.note");
        assertThat(swept("")).isEqualTo("changes 0");
        assertThat(swept("--full-scan-every 1ms")).isEqualTo("full 1");
        assertSurvivors("j00003");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "alter table document disable trigger ingest_gc_deleted; delete from document",
                "alter table document disable trigger user; delete from document;"
                        + " alter table document enable trigger user",
                "drop trigger ingest_gc_deleted on document; delete from document",
                "UNWATCH delete from document; WATCH",
                "UNWATCH delete from document",
                "alter table document rename to old; alter table old drop constraint \"document_ingestJobId_fkey\";"
                        + "create table document (like old including all,"
                        + " foreign key (\"ingestJobId\") references ingest_job)",
                "truncate document"
            })
    void anyGapInTheNotesBringsAFullScan(String gap) {
        db.job("j1", "n1");
        fill("n1");
        install();
        sweep().ok();

        db.sql(gap.replace("UNWATCH", "\0")
                .replace("WATCH", read("sql/watch.sql"))
                .replace("\0", read("sql/unwatch.sql")));

        assertThat(swept("")).isEqualTo("full 1");
    }

    @Test
    void aNoteThatCommitsLateIsNotLost() {
        db.jobs("j", 2, "n1");
        fill("n1");
        install();
        sweep().ok();
        HostDb slow = host("delete from document where id = 'j00001'");
        db.sql("delete from document where id = 'j00002'");
        assertThat(swept("")).isEqualTo("changes 1");

        slow.sql("commit");

        assertThat(swept("")).isEqualTo("changes 1");
    }

    /** The same random changes and sweeps go to two databases, of which one is watched. */
    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    @Tag("unmigrated")
    void watchingAndScanningCollectTheSameJobs(long seed) {
        Random random = new Random(seed);
        db.namespace("n2", "o1").namespace("n3", "o2");
        db.sql("create table vetoed (id text)");
        beforeEachDelete("if old.id in (table vetoed) then raise 'no'; end if");
        HostDb scanned = db.copy();
        own(scanned::drop);
        int jobs = 0;
        for (int round = 0; round < 10; round++) {
            List<Consumer<HostDb>> changes = new ArrayList<>();
            for (int step = 0; step < 25; step++) {
                String job = "j" + random.nextInt(jobs + 1);
                String status = List.of("COMPLETED", "FAILED", "PROCESSING").get(random.nextInt(3));
                String namespace = "n" + (1 + random.nextInt(3));
                String age = random.nextInt(60) + " hours 30 minutes";
                String fresh = "j" + jobs;
                int choice = random.nextInt(9);
                jobs += choice < 3 ? 1 : 0;
                changes.add(
                        choice < 3
                                ? host -> host.job(fresh, namespace, status, age)
                                : host -> host.sql(List.of(
                                                HostDb.insertDocument(job),
                                                HostDb.insertDocument(job),
                                                "delete from document where \"ingestJobId\" <= '%s'".formatted(job),
                                                "update ingest_job set status = '%s' where id = '%s'"
                                                        .formatted(status, job),
                                                ("update namespace set status = (case when id = '%s'"
                                                                + " and '%s' = 'FAILED'"
                                                                + " then 'DELETING' else 'ACTIVE' end)"
                                                                + "::\"NamespaceStatus\"")
                                                        .formatted(namespace, status),
                                                "delete from vetoed; insert into vetoed values ('%s')".formatted(job))
                                        .get(choice - 3)));
            }
            String hold = List.of("hold n1", "release n1", "release n1").get(random.nextInt(3));
            String flags = round == 9
                    ? "--grace 1min"
                    : List.of("--grace 48h", "--grace 12h", "--exclude-namespace n2", "--organization o2")
                            .get(random.nextInt(4));
            if (round == 1) {
                install();
            }
            for (HostDb host : List.of(scanned, db)) {
                changes.forEach(change -> change.accept(host));
                environment.put("DATABASE_URL", host.url());
                if (round == 0) {
                    cli("migrate --adopt").ok();
                }
                cli(hold).ok();
                assertThat(sweep(flags).at("scan")).isEqualTo(host.equals(db) && round > 1 ? "changes" : "full");
            }
            assertThat(db.survivors()).isEqualTo(scanned.survivors());
        }
        assertThat(db.count("ingest_gc.collected_job")).isGreaterThan(5);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "drop schema ingest_gc cascade",
                "drop table ingest_gc_watch.note",
                "alter table document rename \"ingestJobId\" to job",
                """
        create type status2 as enum ('BACKLOG', 'COMPLETED', 'DONE');
        alter table ingest_job alter status drop default, alter status type status2 using status::text::status2;
        alter table document alter "ingestJobId" type varchar(99)"""
            })
    void noMigrationAndNoTransactionOfTheHostsFails(String migration) {
        db.job("j1", "n1");
        fill("n1");
        install();
        sweep().ok();

        db.sql(migration);

        assertThat(db.sql("update ingest_job set name = 'x'; update document set source = '1'; delete"
                        + " from document; truncate document"))
                .isEmpty();
        assertThat(db.count("document")).isZero();
    }

    @Test
    void twoHostTransactionsOnOneJobDoNotWaitForEachOtherNorForALockedTableOfNotes() {
        db.job("j1", "n1");
        fill("n1");
        db.sql(HostDb.insertDocument("j1"));
        install();
        HostDb first = host("delete from document where id = 'j1'");
        db.sql("set lock_timeout = '5s'; delete from document where id <> 'j1'");
        first.sql("commit");
        assertThat(db.count("ingest_gc_watch.note where job_id = 'j1'")).isEqualTo(2);

        host("lock table ingest_gc_watch.note");
        assertThat(db.sql("update ingest_job set name = 'x' returning id")).containsExactly("j1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"sql/watch.sql", "sql/unwatch.sql"})
    void installingAndRemovingGiveWay(String script) {
        db.job("j1", "n1");
        install();
        HostDb host = host(HostDb.insertDocument("j1"));
        HostDb administrator = own(new HostDb(db.server, db.name));
        CompletableFuture<List<String>> change = beside(() -> administrator.sql(read(script)));
        awaitBlockedSession();

        db.sql("set lock_timeout = '5s'; update ingest_job set name = 'passes'");
        host.sql("commit");

        change.join();
        assertThat(db.count("pg_trigger where tgname like 'ingest_gc%'")).isEqualTo(script.contains("un") ? 0 : 7);
    }

    @Test
    void theCollectorOwnsNothingThatRunsInTheHostsTransactions() {
        String role = scheduledRole("sql/role.sql");
        db.sql("alter default privileges grant all on tables to " + role);
        install();

        for (String statement : List.of(
                "create trigger t after insert on ingest_gc_watch.note execute function"
                        + " suppress_redundant_updates_trigger()",
                "create index on ingest_gc_watch.note (job_id)",
                "create or replace function ingest_gc_watch.note() returns trigger language plpgsql as 'begin"
                        + " return null; end'",
                "update ingest_gc_watch.installed set at = now()")) {
            assertThatThrownBy(() -> db.sql("set local role " + role + ";" + statement))
                    .hasMessageMatching("(?s).*(permission denied|must be owner).*");
        }
    }

    @Test
    void graceEmptyCountsFromTheLastDocumentOrElseFromTheInstallation() {
        db.jobs("j", 2, "n1");
        fill("n1");
        db.job("older", "n1");
        assertThat(sweep("--grace-empty 3d").err()).contains("grace-empty needs");
        install();
        store("grace-empty=3d");
        assertThat(sweep().ok().number("deleted")).isZero();

        db.sql("update ingest_gc.watch set since = since - interval '4 days'; delete from document;"
                + "update ingest_gc_watch.note set emptied_at = emptied_at - interval '4 days'"
                + " where job_id = 'j00001'");
        assertThat(cli("explain j00002 --json").at("reasons")).isEqualTo("[\"grace-empty\"]");
        assertThat(sweep("--dry-run").number("eligible")).isEqualTo(2);
        assertThat(sweep().number("deleted")).isEqualTo(2);

        db.sql("update ingest_job set status = 'PROCESSING'");
        sweep().ok();
        db.sql("update ingest_job set status = 'COMPLETED'");
        sweep().ok();
        assertSurvivors("j00002");
    }

    @ParameterizedTest
    @ValueSource(strings = {"delete from ingest_gc_watch.note", "SWEEP drop schema ingest_gc cascade"})
    void graceEmptyKeepsAJobWhoseNoteWasLost(String loss) {
        db.job("j1", "n1");
        fill("n1");
        db.job("older", "n1");
        install();
        db.sql("update ingest_gc_watch.installed set at = at - interval '9 days'");
        store("grace-empty=3d");
        assertThat(swept("")).isEqualTo("full 1");
        db.sql("delete from document");
        if (loss.startsWith("SWEEP")) {
            sweep().ok();
        }

        db.sql(loss.replace("SWEEP", ""));
        store("grace-empty=3d max-missing-documents=100%");

        assertThat(swept("--full-scan-every 1ms")).isEqualTo("full 0");
    }

    @Test
    @Tag("unmigrated")
    void itStaysOutOfAPublicationOfAllTables() {
        db.sql("create publication everything for all tables");

        install();

        assertThat(db.count("pg_publication_tables where schemaname <> 'public'"))
                .isZero();
        assertThat(cli("status --json").at("watch/state")).isEqualTo("on");
    }

    @Test
    void aFullScanThatIsDatedInTheFutureDoesNotCount() {
        install();
        sweep().ok();

        moveClock("-30 days");

        assertThat(swept("")).isEqualTo("full 0");
        assertThat(swept("")).isEqualTo("changes 0");
    }

    @ParameterizedTest
    @ValueSource(strings = {"hold o1", "sweep --exclude-namespace n1", "sweep --grace 99d"})
    void jobsThatAreKeptAndHaveNotChangedAreNotLookedUp(String keeping) {
        db.jobs("j", 2_000, "n1");
        install();
        cli(keeping).ok();
        String command = keeping.startsWith("sweep") ? keeping : "sweep";
        cli(command).ok();
        long before = jobsFetched();

        cli(command).ok();

        assertThat(before).isGreaterThanOrEqualTo(2_000);
        assertThat(jobsFetched() - before).isLessThan(100);
        cli("release o1").ok();
        assertThat(swept("")).isEqualTo("changes 2000");
    }

    /** A session reports its counts when it ends. */
    private long jobsFetched() {
        db.close();
        until(() -> db.count("pg_stat_activity where datname = current_database() and backend_type = 'client backend'")
                == 1);
        return db.number("select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = 'ingest_job'");
    }
}
