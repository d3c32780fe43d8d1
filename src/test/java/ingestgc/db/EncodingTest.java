package ingestgc.db;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.HostDb;
import ingestgc.fixture.Programs;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.json.JsonMapper;

/** A SQL_ASCII database stores any byte. One that is not UTF-8 affects only its own value. */
class EncodingTest extends Scenario {
    private static final String BAD = "convert_from('\\x636166e9', 'SQL_ASCII')";

    @BeforeEach
    void useSqlAscii() {
        db.sql("create database ascii_" + db.name + " template template0 encoding 'SQL_ASCII' locale 'C'");
        HostDb ascii = new HostDb(db.server, "ascii_" + db.name);
        own(ascii::drop);
        ascii.sql(Programs.resource("host-schema.sql"));
        use(ascii);
        allowLoopback();
        db.jobs("j", 2, "n1");
        db.sql("""
                update ingest_job set name = 'Müller', "externalId" = 'Müller' where id = 'j00002';
                update ingest_job set name = BAD, error = BAD, "externalId" = BAD where id = 'j00001';
                update organization set name = BAD""".replace("BAD", BAD));
    }

    @Test
    void everyWebhookIsSent() {
        db.endpoint("w1", "o1", receiver.url("/"));
        db.endpoint("w2", "o1", receiver.url("/other"));
        db.sql("update \"Webhook\" set url = url || " + BAD + ", secret = " + BAD + " where id = 'w2'");

        assertThat(sweep().ok().at("webhooks/delivered")).isEqualTo("4");

        assertThat(receiver.requests("/"))
                .allMatch(request -> request.isSignedWith(HostDb.SECRET))
                .map(request -> JsonMapper.shared()
                        .readTree(request.body())
                        .at("/data/name")
                        .asString())
                .containsExactlyInAnyOrder("caf\uFFFD", "Müller");
    }

    @Test
    void historyShowsItAndRestoreBringsBackTheSameBytes() {
        String run = sweep().ok().at("runId");
        assertThat(cli("history").ok().out()).contains("o1 (caf\uFFFD)", "Müller");
        assertThat(cli("explain --json j00001").at("verdict")).isEqualTo("collected");

        db.job("rival", "n1");
        db.sql("update ingest_job set \"externalId\" = " + BAD);
        assertThat(cli("restore --json --run " + run).at("restored", "notRestored/0/reason"))
                .isEqualTo("1 external-id-taken");

        db.sql(HostDb.deleteJob("rival"));
        cli("restore --run " + run).ok();
        assertThat(db.sql("select id from ingest_job where name = \"externalId\" and name = " + BAD))
                .containsExactly("j00001");
    }
}
