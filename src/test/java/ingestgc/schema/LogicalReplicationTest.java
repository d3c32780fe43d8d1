package ingestgc.schema;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Programs;
import ingestgc.fixture.Result;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A move by logical replication, between two real servers. */
@Tag("unmigrated")
@Tag("slow")
class LogicalReplicationTest extends Scenario {
    private HostDb production;
    private HostDb subscriber;

    @BeforeEach
    void twoServers() {
        ownServer("-c fsync=off -c wal_level=logical");
        production = db;
        subscriber = own(HostDb.create(own(Postgres.start("-c fsync=off -c wal_retrieve_retry_interval=50"))));
    }

    private void connectTo(HostDb host) {
        db = host;
        environment.put("DATABASE_URL", host.url());
    }

    private void subscribe(String tables) {
        production.sql("create publication move for " + tables);
        subscriber.sql(("create subscription move connection 'host=127.0.0.1 port=%s dbname=%s"
                        + " user=postgres password=%s' publication move")
                .formatted(production.server.port, production.name, Postgres.PASSWORD));
        awaitCaughtUp();
    }

    private void awaitCaughtUp() {
        String mark = UUID.randomUUID().toString();
        production.sql("update organization set name = ?", mark);
        until(() -> subscriber.count("pg_subscription_rel where srsubstate <> 'r'") == 0
                && subscriber.count("organization where name = '" + mark + "'") == 1);
    }

    private void refresh() {
        subscriber.sql("alter subscription move refresh publication");
        awaitCaughtUp();
    }

    private void cutOver() {
        awaitCaughtUp();
        subscriber.sql("drop subscription move");
        connectTo(subscriber);
    }

    @Test
    void theSubscriberIsMigratedFirstAndAfterTheMoveWebhooksGoOn() {
        production.jobs("j", 3, "n1");
        production.endpoint("w1", "o1", receiver.url("/"));
        subscribe("all tables");

        connectTo(subscriber);
        assertThat(sweep().err()).contains("subscribes to another");
        assertThat(cli("settings set grace=7d --yes").exit()).isEqualTo(3);
        cli("migrate").ok();
        cli("migrate").ok();
        connectTo(production);
        cli("migrate").ok();
        allowLoopback();
        sweep("--max-jobs 2").ok();
        refresh();
        assertThat(production.count("pg_replication_slots")).isOne();
        cutOver();

        assertThat(sweep().exit()).isEqualTo(3);
        cli("migrate --adopt").ok();
        assertThat(sweep().ok().at("deleted", "webhooks/delivered")).isEqualTo("1 1");
        assertThat(receiver.requests()).hasSize(3);
    }

    @Test
    void anUpgradeOfBothStopsNoReplicationAndLosesNoHold() {
        String formatThree = "create schema ingest_gc;"
                + Migrations.FILES.stream().limit(3).map(Migrations::read).collect(joining())
                + "delete from ingest_gc.lease;";
        subscriber.sql(formatThree);
        production.sql(formatThree + Programs.resource("format-3-data.sql"));
        subscribe("all tables");

        connectTo(subscriber);
        cli("migrate").ok();
        production.sql("delete from ingest_gc.hold where kind = 'everything'; insert into ingest_gc.hold"
                + " values ('job', 'm4', 'operator')");
        awaitCaughtUp();
        connectTo(production);
        cli("migrate").ok();
        refresh();

        assertThat(subscriber.sql("select id from ingest_gc.hold order by 1")).containsExactly("m3", "m4", "n1");
        assertThat(subscriber.count("ingest_gc.migration")).isEqualTo(Migrations.LATEST);
    }

    @Test
    void theWatchOnASubscriberNotesWhatIsReplicatedSoThatGraceEmptyHolds() {
        production.jobs("j", 2, "n1");
        fill("n1");
        production.job("long-empty", "n1");
        subscriber.sql(read("sql/watch.sql") + "update ingest_gc_watch.installed set at = at - interval '9 days'");
        subscribe("table organization, namespace, ingest_job, document");
        production.sql("delete from document where id = 'j00001'; update document set \"ingestJobId\" = 'j00002'");
        cutOver();

        assertThat(sweep("--grace-empty 3d --max-missing-documents 100%").ok().number("deleted"))
                .isOne();

        assertSurvivors("j00001", "j00002");
    }

    @Test
    void aSubscriberThatNeverGotOurRowsIsGivenThemWhenItIsAdopted() {
        production.job("j1", "n1");
        subscribe("table organization, namespace, ingest_job, document");
        connectTo(subscriber);
        cli("migrate").ok();
        cutOver();

        assertThat(sweep().err()).contains("migrate --adopt");
        cli("migrate --adopt").ok();

        assertThat(sweep().ok().number("deleted")).isOne();
    }

    @Test
    void statusAndDoctorWorkOnAReadReplicaWithAnUnloggedWatch() {
        production.sql("create publication everything for all tables;" + read("sql/watch.sql"));
        cli("migrate").ok();
        production.close();
        connectTo(own(new HostDb(own(production.server.standby()), production.name)));

        assertThat(cli("status --json").ok().at("watch/state")).isEqualTo("unreadable");
        assertThat(cli("doctor --webhooks off").out())
                .contains("only the primary can read them", "only a dry run works");
        sweep("--dry-run").ok();
    }

    @Test
    void noCommandButMigrateWritesToALiveSubscriber() {
        production.jobs("j", 3, "n1");
        subscribe("all tables");
        connectTo(subscriber);
        cli("migrate").ok();
        connectTo(production);
        sweep("--dry-run").ok();
        cli("migrate").ok();
        sweep("--max-jobs 1").ok();
        refresh();
        connectTo(subscriber);
        String before = ourRows();

        for (String command : List.of(
                "sweep --webhooks off",
                "serve --webhooks off --listen 127.0.0.1:0",
                "deliver --webhooks off",
                "pause",
                "resume",
                "hold o1",
                "release o1",
                "restore j00001",
                "erase o1",
                "retry --all",
                "forget --all",
                "replay --endpoint w1 --since 1d",
                "reconcile --fix",
                "migrate --adopt",
                "doctor --webhooks off")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.err() + result.out()).contains("the subscription move");
        }
        assertThat(ourRows()).isEqualTo(before);
        assertThat(sweep("--dry-run").ok().number("eligible")).isEqualTo(2);

        subscriber.sql("alter subscription move disable");
        cli("migrate --adopt").ok();
        assertThat(sweep().ok().number("deleted")).isEqualTo(2);
    }

    @Test
    void anUpgradeFromFormatTwoStopsNoReplicationAndLeavesNoRetiredColumn() {
        String formatTwo = "create schema ingest_gc;"
                + Migrations.FILES.stream().limit(2).map(Migrations::read).collect(joining())
                + "delete from ingest_gc.lease;";
        subscriber.sql(formatTwo);
        production.sql(formatTwo + Programs.resource("format-2-data.sql"));
        subscribe("all tables");

        connectTo(subscriber);
        cli("migrate").ok();
        cli("migrate").ok();
        production.sql("insert into ingest_gc.batch (id, run_id, outcome, namespace_id, job_ids)"
                + " values (gen_random_uuid(), gen_random_uuid(), 'committed', 'n1', '{late}')");
        connectTo(production);
        cli("migrate").ok();
        String history = cli("history --json").ok().out();
        refresh();

        connectTo(subscriber);
        cli("migrate").ok();
        assertThat(cli("history --json").out()).isEqualTo(history).contains("late");
        String columns = "select table_name, column_name from information_schema.columns"
                + " where table_schema = 'ingest_gc' order by 1, 2";
        assertThat(subscriber.sql(columns)).isEqualTo(production.sql(columns));
    }

    @Test
    void anUpgradeFromFormatSixCopiesItsHistoryAndOwesEachWebhookOnce() {
        subscriberOfFormatSixMigrated();
        production.sql("insert into ingest_gc.restored values ('m1', (select batch_id from ingest_gc.copy"
                + " where job_id = 'm1'), 'n1'); update ingest_gc.delivery set forgiven = 1");
        awaitCaughtUp();
        subscriber.sql("alter subscription move disable");
        assertThat(cli("migrate --adopt").err()).contains("its publisher was not");
        subscriber.sql("alter subscription move enable");
        connectTo(production);
        cli("migrate").ok();
        refresh();

        cutOver();
        cli("migrate --adopt").ok();
        for (String table : List.of("collected_job", "copy_layout", "event", "delivery", "hold")) {
            assertThat(subscriber.sql("table ingest_gc." + table))
                    .isNotEmpty()
                    .containsExactlyInAnyOrderElementsOf(production.sql("table ingest_gc." + table));
        }
        assertThat(subscriber.count("pg_tables where schemaname = 'ingest_gc'"))
                .isEqualTo(production.count("pg_tables where schemaname = 'ingest_gc'"));
    }

    private void subscriberOfFormatSixMigrated() {
        subscriber.sql(FormatSixTest.SCHEMA);
        production.sql(FormatSixTest.SCHEMA + Programs.resource("format-6-data.sql"));
        subscribe("all tables");
        connectTo(subscriber);
        cli("migrate").ok();
    }

    @Test
    void aRefreshBeforeThePublisherIsUpgradedStopsNoReplication() {
        subscriberOfFormatSixMigrated();
        refresh();

        production.sql("update ingest_gc.collected set jobs = jobs; delete from ingest_gc.copy where job_id = 'm1';"
                + " delete from ingest_gc.owed; delete from ingest_gc.restored");
        awaitCaughtUp();

        connectTo(production);
        cli("migrate").ok();
        refresh();
        connectTo(subscriber);
        cli("migrate").ok();
        cutOver();
        cli("migrate --adopt").ok();
        assertThat(subscriber.count("ingest_gc.collected_job"))
                .isPositive()
                .isEqualTo(production.count("ingest_gc.collected_job"));
    }

    @Test
    void aCutoverWithoutTheLastRefreshIsRefusedAndTheStepThatItGivesWorks() {
        subscriberOfFormatSixMigrated();
        connectTo(production);
        cli("migrate").ok();
        awaitCaughtUp();
        connectTo(subscriber);
        cli("migrate").ok();
        subscriber.sql("alter subscription move disable");

        Result refused = cli("migrate --adopt");

        assertThat(refused.exit()).isEqualTo(3);
        assertThat(refused.err()).contains("collected_job", "refresh publication");
        subscriber.sql("alter subscription move enable");
        refresh();
        subscriber.sql("alter subscription move disable");
        cli("migrate --adopt").ok();
        assertThat(subscriber.count("ingest_gc.collected_job")).isPositive();
    }

    @Test
    void soIsOneWhoseSubscriptionWasDropped() {
        subscriberOfFormatSixMigrated();
        connectTo(production);
        cli("migrate").ok();
        cutOver();

        assertThat(cli("migrate --adopt").err()).contains("collected_job", "dump the schema ingest_gc");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void withoutItsHistoryNoMigrateSucceedsUntilTheOperatorAcceptsTheLoss(boolean publisherIsUpgraded) {
        subscriberOfFormatSixMigrated();
        if (publisherIsUpgraded) {
            connectTo(production);
            cli("migrate").ok();
        }
        cutOver();
        List<String> holds = subscriber.sql("table ingest_gc.hold");

        String message = "";
        for (String command : List.of("migrate --adopt", "migrate", "migrate --adopt")) {
            Result refused = cli(command);
            assertThat(refused.exit()).as(command).isEqualTo(3);
            message = refused.err();
            assertThat(message).contains("collected_job", "If the publisher is gone");
        }

        subscriber.sql(message.replaceFirst("(?s).*`(comment on [^`]+)`.*", "$1"));
        cli("migrate --adopt").ok();
        assertThat(subscriber.sql("table ingest_gc.hold")).isNotEmpty().isEqualTo(holds);
        sweep("--webhooks off").ok();
    }

    @Test
    void aRowThatWasWrittenLocallyIsNotTakenForThePublishersCopy() {
        subscriberOfFormatSixMigrated();
        cutOver();
        subscriber.sql("insert into ingest_gc.schedule_setting values ('grace', '7d')");

        assertThat(cli("migrate").exit()).isEqualTo(3);
        assertThat(cli("migrate --adopt").exit()).isEqualTo(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"migrate", "migrate --adopt"})
    void anUpgradeThatLeftNothingToCopyNeedsNoUpgradedPublisher(String command) {
        String toFormatNine =
                Migrations.FILES.subList(6, 9).stream().map(Migrations::read).collect(joining());
        subscriber.sql(FormatSixTest.SCHEMA);
        production.sql(FormatSixTest.SCHEMA + Programs.resource("format-6-data.sql"));
        List.of(subscriber, production).forEach(host -> host.sql("begin;" + toFormatNine + "; commit"));
        production.sql("insert into ingest_gc.migration (version) values (7), (8), (9)");
        subscribe("all tables");
        connectTo(subscriber);
        cli("migrate").ok();
        cutOver();

        cli(command).ok();

        assertThat(subscriber.sql("table ingest_gc.collected_job"))
                .isNotEmpty()
                .containsExactlyInAnyOrderElementsOf(production.sql("table ingest_gc.collected_job"));
    }
}
