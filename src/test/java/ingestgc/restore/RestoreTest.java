package ingestgc.restore;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.Scenario.Running;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Proxy.Hold;
import ingestgc.fixture.Proxy.Loss;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import ingestgc.fixture.Statement;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class RestoreTest extends Scenario {

    private List<String> rows() {
        return db.sql("select (to_jsonb(j) - 'updatedAt')::text, config is null from ingest_job j order by id");
    }

    private String failures(Result result) {
        return "exit " + result.exit() + ", " + result.at("restored") + " restored, "
                + result.json()
                        .get("notRestored")
                        .valueStream()
                        .map(job -> job.get("id").asString() + " "
                                + job.get("reason").asString())
                        .sorted()
                        .toList();
    }

    private void age() {
        db.sql("update ingest_job set \"updatedAt\" = '2024-01-01'");
    }

    @Test
    void jobsComeBackEqualInEveryColumnWithAFreshGraceAsOftenAsAsked() {
        db.jobs("j", 4, "n1");
        db.sql("""
                alter table ingest_job add weight float8 default 0.1 + 0.2::float8,
                    add "odd ""{0}?" bytea default '\\x00ff',
                    add loud text generated always as (upper(name)) stored, add serial int generated always as identity;
                update ingest_job set config = 'null', name = '', "workflowRunsIds" = array['a,"b', null, '']
                where id = 'j00001';
                update ingest_job set payload = '{"secret": "hunter2", "n": 1.10}',
                    name = E'NULL\\n\\\\é' where id = 'j00002';
                update ingest_job set payload = to_jsonb(repeat(md5(id), 100000)), "externalId" = null
                where id = 'j00003'""".replace("?", ""));
        List<String> before = rows();

        for (int round = 0; round < 3; round++) {
            String run = sweep().at("runId");
            assertSurvivors();
            assertThat(failures(cli("restore --json --dry-run --run " + run))).isEqualTo("exit 0, 4 restored, []");
            assertSurvivors();
            assertThat(failures(cli("restore --json --since 1h"))).isEqualTo("exit 0, 4 restored, []");
            assertThat(failures(cli("restore --json --run " + run))).isEqualTo("exit 0, 0 restored, []");

            assertThat(rows()).isEqualTo(before);
            assertThat(db.drift()).isEmpty();
            assertThat(sweep().number("deleted")).isZero();
            age();
        }
        assertThat(db.count(HostDb.COPIES)).isZero();
        assertThat(log()).doesNotContain("hunter2");
    }

    @Test
    void aCopyOutlivesTheHostsMigrations() {
        db.sql("alter table ingest_job add old int, add doomed int, add code text; alter table ingest_job drop old");
        db.jobs("j", 2, "n1");
        db.sql("alter table ingest_job add note text; update ingest_job set note = 't', code = '7'");
        sweep("--max-jobs 1").ok();
        db.sql("alter table ingest_job drop doomed, add fresh text not null default 'new',"
                + " alter code type int using code::int");
        sweep().ok();
        db.sql("alter table ingest_job rename note to remark");

        cli("restore job_j00001 j00002").ok();

        assertThat(db.sql("select remark, code + 1, fresh from ingest_job")).containsExactly("t 8 new", "t 8 new");
    }

    @Test
    void aJobThatCannotComeBackSaysWhyAndStopsNoOther() {
        db.namespace("gone", "o1").namespace("closing", "o1").jobs("fine", 40, "n1");
        List.of("taken", "vetoed", "expired").forEach(id -> db.job(id, "n1"));
        db.job("orphan", "gone");
        db.job("doomed", "closing");
        db.sql("update ingest_job set payload = '\"hunter2\"'");
        sweep().ok();
        db.job("newer", "n1", "QUEUED", "0");
        db.sql("""
                update ingest_job set "externalId" = 'x-taken'; update ingest_gc.collected_job
                set fields = null, restorable_until = null where job_id = 'expired';
                delete from namespace where id = 'gone'; update namespace set status = 'DELETING' where id = 'closing';
                alter table ingest_job add check (id <> 'vetoed')""");

        Result result = cli("restore --json --since 1d");

        assertThat(failures(result))
                .isEqualTo("exit 1, 40 restored, [doomed namespace-gone, expired no-copy, orphan namespace-gone,"
                        + " taken external-id-taken, vetoed rejected]");
        assertThat(result.out() + log()).doesNotContain("hunter2");
        assertThat(failures(cli("restore --json never newer fine00001")))
                .isEqualTo("exit 1, 0 restored, [never no-copy]");
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void aValueThatNoLongerFitsItsColumnIsRejectedWithoutBeingShown() {
        db.job("j1", "n1");
        db.sql("alter table ingest_job add note text; update ingest_job set note = 'hunter2', name = 'long enough'");
        sweep().ok();
        db.sql("alter table ingest_job alter note type int using null");
        Result unreadable = cli("restore j1");
        db.sql("alter table ingest_job alter note type text, alter name type varchar(4)");

        assertThat(unreadable.out())
                .contains("j1  rejected", "22P02", "--set note=VALUE")
                .doesNotContain("hunter2");
        assertThat(failures(cli("restore --json j1"))).isEqualTo("exit 1, 0 restored, [j1 rejected]");
        assertThat(cli("restore j1").out()).contains("--set name=VALUE");
    }

    @ParameterizedTest
    @ValueSource(strings = {"check_violation", "insufficient_privilege", "disk_full"})
    void aTriggerThatRejectsMostJobsStopsNoOtherAndIsNotQuoted(String code) {
        db.jobs("j", 100, "n1");
        db.sql("update ingest_job set payload = '\"hunter2\"'");
        sweep().ok();
        db.sql("""
                create function veto() returns trigger language plpgsql as $$ begin raise %s using message =
                    new.payload; end $$;
                create trigger veto before insert on ingest_job for each row
                    when (new.id not like '%%00') execute function veto()""".formatted(code));

        Result result = cli("restore --since 1h");

        assertThat(result.out() + log())
                .contains("Restored: 1.", "Not restored: 99.")
                .doesNotContain("hunter2");
    }

    @Test
    void theListsNarrowItAndAnUnknownRunIsRefused() {
        db.namespace("n2", "o2").job("j2", "n2");
        db.job("j1", "n1");
        sweep().ok();

        assertThat(cli("restore --run " + UUID.randomUUID()).exit()).isEqualTo(2);
        assertThat(cli("restore --since 1h --organization typo").exit()).isEqualTo(2);
        assertThat(failures(cli("restore --json j1 j2 --organization org_o2")))
                .isEqualTo("exit 1, 1 restored, [j1 filtered-out]");
        assertThat(failures(cli("restore --json job_j1 --run " + sweep().at("runId"))))
                .isEqualTo("exit 1, 0 restored, [j1 filtered-out]");

        assertSurvivors("j2");
    }

    @Test
    void unsentWebhooksAreCancelledAndSentOnesAreNotReplayed() {
        db.job("j1", "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.endpoint("w2", "o1", receiver.on("/down", Receiver.status(500)));
        db.endpoint("w3", "o1", receiver.on("/gone", Receiver.status(410)));
        sweep().ok();

        cli("restore j1").ok();
        skipAhead();
        cli("retry --all").ok();

        assertThat(cli("replay --json --endpoint w1 --since 1d").at("replayed")).isEqualTo("0");
        cli("deliver").ok();
        assertThat(deliveries())
                .containsExactly("delivered 1", "cancelled 1 the job was restored", "cancelled 1 the job was restored");
        assertThat(receiver.requests()).hasSize(3);
    }

    @Test
    void aPauseInMidRunLetsItCancelWhatWasNeverSent() {
        db.jobs("j", 3, "n1");
        db.endpoint("w1", "o1", receiver.url("/"));
        Hold second = proxy().hold(Statement.DELETE, () -> db.count("ingest_job") == 2);
        Running sweep = start("sweep --json --batch-size 1");
        second.await(() -> cli("pause").ok());
        assertThat(sweep.result().at("stop", "deleted", "webhooks/pending")).isEqualTo("paused 1 1");

        cli("restore --since 1h").ok();
        cli("resume").ok();

        assertThat(cli("deliver --json").at("webhooks/delivered", "webhooks/pending"))
                .isEqualTo("0 0");
        assertSurvivors("j00001", "j00002", "j00003");
    }

    @ParameterizedTest
    @EnumSource
    void aLostCommitRestoresAndCountsOnce(Loss loss) {
        db.jobs("j", 5, "n1");
        sweep().ok();
        proxy().loseCommit(Statement.RESTORE, loss, 1);

        assertThat(failures(cli("restore --json --since 1h"))).isEqualTo("exit 0, 5 restored, []");
        assertThat(log()).contains("trying again");
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void twoRestoresBesideARunningSweepBringEachJobBackOnce() {
        db.jobs("j", 2_500, "n1");
        String run = sweep().at("runId");
        db.jobs("k", 600, "n1");

        Running sweep = start("sweep --json --batch-size 5");
        List<Running> restores = List.of(start("restore --json --run " + run), start("restore --json --run " + run));

        assertThat(restores)
                .allMatch(one -> one.result().number("restored") + one.result().number("alreadyBack") == 2_500);
        assertThat(restores.stream()
                        .mapToLong(one -> one.result().ok().number("restored"))
                        .sum())
                .isEqualTo(2_500);
        assertThat(sweep.result().outcome()).isEqualTo("exit 0, complete: 600 deleted, 0 skipped, 0 failed");
        assertThat(db.count("ingest_job")).isEqualTo(2_500);
        assertThat(db.drift()).isEmpty();
    }

    @Test
    void itGivesWayToAHostThatHoldsTheCountersAndTakesAnExternalId() {
        db.jobs("j", 2, "n1");
        sweep().ok();
        HostDb host = host("update namespace set name = 'held'");
        Running restore = start("restore --json --since 1h");
        awaitBlockedSession();

        host.job("newer", "n1");
        host.sql("update ingest_job set \"externalId\" = 'x-j00001'; commit");

        assertThat(failures(restore.result())).isEqualTo("exit 1, 1 restored, [j00001 external-id-taken]");
        assertSurvivors("j00002", "newer");
    }

    @Test
    void theScheduledRoleKeepsCopiesButCannotInsert() {
        db.job("j1", "n1");
        scheduledRole("sql/role.sql");
        assertThat(sweep().at("undo", "deleted")).isEqualTo("true 1");

        assertThat(cli("restore j1").err()).contains("lacks insert on");
        environment.put("DATABASE_URL", db.url());
        cli("restore j1").ok();
        assertSurvivors("j1");
    }

    @Test
    void aJobThatWasCollectedTwiceCountsOnce() {
        db.jobs("j", 1_200, "n1");
        sweep().ok();
        cli("restore --since 1h").ok();
        age();
        db.sql("update ingest_job set \"externalId\" = 'second-' || id");
        sweep().ok();
        db.job("newer", "n1", "QUEUED", "0");
        db.sql("update ingest_job set \"externalId\" = 'x-j00001'");

        assertThat(cli("restore --json --dry-run --since 1h").ok().at("restored", "alreadyBack"))
                .isEqualTo("1200 0");
        assertThat(cli("restore --json --since 1h").ok().at("restored", "alreadyBack"))
                .isEqualTo("1200 0");
        assertThat(cli("restore --json --since 1h").ok().at("restored", "alreadyBack"))
                .isEqualTo("0 1200");
        assertThat(cli("restore --json j00001 job_j00001 newer job_newer").ok().at("alreadyBack"))
                .isEqualTo("2");
    }

    @Test
    void aFilterUndoesOneDeletionOnceButNamingTheJobBringsItBackAgain() {
        db.job("once", "n1");
        db.sql("update ingest_job set name = 'x'");
        sweep().ok();
        cli("restore --since 1h --set name=y").ok();
        db.sql(HostDb.deleteJob("once"));

        assertThat(cli("restore --since 1h --set name=y --json")
                        .at("restored", "notRestored/0/id", "notRestored/0/reason"))
                .isEqualTo("0 once already-restored");
        assertThat(db.survivors()).doesNotContain("once");
        cli("restore once").ok();
        assertThat(db.survivors()).contains("once");
    }
}
