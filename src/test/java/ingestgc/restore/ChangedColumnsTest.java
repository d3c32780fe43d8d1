package ingestgc.restore;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Receiver;
import ingestgc.fixture.Result;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Agentset changes {@code ingest_job} between the sweep and the restore. */
class ChangedColumnsTest extends Scenario {
    @BeforeEach
    void oneJob() {
        db.job("j1", "n1");
        db.sql("alter table ingest_job add note text; update ingest_job set note = 'tenant', name = 'name',"
                + " config = '\"old\"'");
    }

    @Test
    void aValueFollowsItsColumnThroughRenamingAndSwapping() {
        sweep().ok();
        db.sql("""
                alter table ingest_job rename note to old_note; alter table ingest_job add note text;
                alter table ingest_job rename config to swap; alter table ingest_job rename payload to config;
                alter table ingest_job rename swap to payload""");

        assertThat(cli("restore --json j1").ok().at("lostValues")).isEqualTo("{}");

        assertThat(db.sql("select old_note, note, payload, config from ingest_job"))
                .containsExactly("tenant null \"old\" {}");
        assertThat(db.count(HostDb.COPIES)).isZero();
    }

    @Test
    void aValueWithNoColumnLeftIsReportedAndItsCopyStaysUntilItExpires() {
        db.sql("alter table ingest_job add config_v2 jsonb default '\"new\"'");
        db.job("j2", "n1");
        sweep().ok();
        db.sql("alter table ingest_job drop config; alter table ingest_job rename config_v2 to config");

        assertThat(cli("restore --dry-run j1 j2").ok().out()).contains("The column \"config\" no longer exists");
        assertThat(cli("restore --json j1 j2").ok().at("restored", "lostValues"))
                .isEqualTo("2 {\"config\":1}");

        assertThat(db.sql("select config from ingest_job")).containsExactly("\"new\"", "\"new\"");
        assertThat(db.sql("select job_id from " + HostDb.COPIES)).containsExactly("j1");
        moveClock("8 days");
        sweep("--grace 30d").ok();
        assertThat(db.count(HostDb.COPIES)).isZero();
    }

    /** A dump numbers the columns afresh, and may or may not give the table the same oid. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void inAnotherTableTheNamesDecide(boolean sameOid) {
        sweep().ok();
        db.sql("""
                update ingest_gc.copy_layout set columns = array[''] || columns, relation = case when ? then relation
                    else 1 end;
                update ingest_gc.collected_job set fields = array[null] || fields""", sameOid);

        cli("restore j1").ok();

        assertThat(db.sql("select note, name from ingest_job")).containsExactly("tenant name");
    }

    @ParameterizedTest
    @CsvSource({
        "extra_float_digits = 0, intervalstyle = postgres",
        "intervalstyle = sql_standard, array_nulls = off",
        "extra_float_digits = -5, intervalstyle = sql_standard",
        "bytea_output = escape, xmloption = document"
    })
    void valuesAreEqualWhateverEitherSessionsSettings(String sweeping, String restoring) {
        db.sql("""
                alter table ingest_job add f float8 default 0.1 + 0.2::float8, add r real[] default '{1.2345678,null}',
                    add i interval default '-1 day -2 hours', add m interval default '-1 day +2 hours',
                        add b bytea default '\\x5c00'""");
        String row = "select to_jsonb(j) - 'updatedAt' from ingest_job j";
        List<String> before = db.sql(row);

        db.sql("alter database " + db.name + " set " + sweeping);
        sweep().ok();
        db.sql("alter database %1$s reset all; alter database %1$s set %2$s".formatted(db.name, restoring));
        cli("restore j1").ok();

        assertThat(db.sql(row)).isEqualTo(before);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            alter table ingest_job add region text not null | region | e'u={0}?
            alter table ingest_job alter error set not null | error | none
            alter type "IngestJobStatus" rename value 'COMPLETED' to 'DONE' | status | DONE
            """)
    void theReportNamesAColumnThatNeedsAValueAndSetSuppliesIt(String change, String column, String value) {
        sweep().ok();
        db.sql(change);

        for (String flags : List.of("--dry-run j1", "j1")) {
            Result rejected = cli("restore --json " + flags);
            assertThat(rejected.exit()).isOne();
            assertThat(rejected.at("notRestored/0/reason", "notRestored/0/detail"))
                    .startsWith("rejected")
                    .contains("--set " + column + "=");
        }
        cli("restore j1 --set name=other --set " + column + "=" + value).ok();

        assertThat(db.sql("select name, " + column + " from ingest_job")).containsExactly("other " + value);
        assertSurvivors("j1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"typo=1", "id=j2", "namespaceId=n2", "status=DONE", "config={", "name"})
    void aSetThatCannotWorkIsRefusedBeforeAnythingIsRestored(String assignment) {
        sweep().ok();

        assertThat(cli("restore j1 --set " + assignment).exit()).isEqualTo(2);

        assertSurvivors();
    }

    @Test
    void setFreesAJobWhoseExternalIdWasTaken() {
        sweep().ok();
        db.job("newer", "n1");
        db.sql("update ingest_job set \"externalId\" = 'x-j1'");

        cli("restore j1 --set externalId=x-old").ok();

        assertSurvivors("j1", "newer");
    }

    @Test
    void aCopyStaysIfSetReplacedOneOfItsValues() {
        db.job("had-none", "n1");
        db.job("had-that", "n1");
        db.sql("update ingest_job set note = 'other' where id = 'had-that'");
        sweep().ok();

        cli("restore --since 1h --set note=other --set updatedAt=2030-01-01").ok();

        assertThat(db.sql("select note from ingest_job")).containsExactly("other", "other", "other");
        assertThat(db.sql("select job_id from " + HostDb.COPIES)).containsExactly("j1");
    }

    @ParameterizedTest
    @ValueSource(strings = {"on", "off"})
    void aValueOfSetStaysTextInSql(String standardStrings) {
        String odd = "x\\');--{0}?\"$$ \\\\ é\n{fn now()}";
        sweep().ok();
        db.sql("alter database " + db.name + " set standard_conforming_strings = " + standardStrings);

        cli("restore j1 --set", "name=" + odd).ok();

        assertThat(db.sql("select name from ingest_job")).containsExactly(odd);
    }

    @Test
    void aValueOfSetStaysOutOfTheServersLog() {
        Postgres server = ownServer("");
        db.job("j1", "n1");
        sweep().ok();
        db.sql("""
                create function refuse() returns trigger language plpgsql as $$ begin raise 'no'; end $$;
                create trigger refuse before insert on ingest_job for each row execute function refuse()""");

        assertThat(cli("restore j1 --set name=hunter2").exit()).isOne();

        assertThat(server.log()).doesNotContain("hunter2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "ingest_job rename status to state",
                "ingest_job rename \"updatedAt\" to changed",
                "organization drop \"webhookEnabled\""
            })
    void restoringNeedsNoColumnThatOnlyTheRulesRead(String change) {
        db.job("renamed", "n1");
        sweep().ok();
        db.sql("alter table " + change);

        assertThat(sweep().exit()).isEqualTo(3);
        assertThat(cli("restore --json renamed").ok().number("restored")).isOne();
    }

    @Test
    void idsWithACollationOfTheirOwnAreCollectedHeldRestoredAndErased() {
        Map.of(
                        "organization",
                        "id",
                        "namespace",
                        "id \"organizationId\"",
                        "ingest_job",
                        "id \"namespaceId\"",
                        "document",
                        "\"ingestJobId\" \"namespaceId\"",
                        "\"Webhook\"",
                        "id \"organizationId\"")
                .forEach((table, columns) -> Stream.of(columns.split(" ", -1))
                        .forEach(column ->
                                db.sql("alter table " + table + " alter " + column + " type text collate \"POSIX\"")));
        db.jobs("collated", 2, "n1");
        db.endpoint("collated", "o1", receiver.on("/collated", Receiver.status(500)));

        List.of(
                        "sweep",
                        "hold n1 --min-age 1d",
                        "restore collated00001 --hold",
                        "restore collated00001",
                        "explain collated00001",
                        "explain collated00002",
                        "release collated00001",
                        "erase o1",
                        "sweep",
                        "status",
                        "history")
                .forEach(command ->
                        assertThat(cli(command).ok().err()).as(command).doesNotContain("ERROR"));
        assertThat(db.survivors()).contains("collated00001");
    }
}
