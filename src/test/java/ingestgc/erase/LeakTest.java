package ingestgc.erase;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Receiver;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Customers' content and operators' secrets stay out of the places that {@code erase} cannot reach. */
class LeakTest extends Scenario {
    @Test
    void thePlannersStatisticsHaveNoContent() {
        db.jobs("j", 300, "n1");
        db.sql("update ingest_job set payload = '{\"text\": \"private\"}', name = 'private',"
                + " error = 'private', \"externalId\" = 'private' || id");
        db.endpoint("w1", "o1", receiver.on("/", Receiver.status(410)));
        sweep().ok();
        db.sql("analyze");

        assertThat(ourRows()).contains("private");
        assertThat(db.sql("select tablename, attname from pg_stats s where schemaname = 'ingest_gc'"
                        + " and s::text like '%private%'"))
                .isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {" ", "="})
    void theAuditTrailHasNoUrl(String separator) {
        cli("pause --pushgateway" + separator + receiver.url("/?token=private")).ok();

        assertThat(db.sql("select arguments from ingest_gc.action"))
                .containsExactly("--pushgateway" + separator + "***");
    }

    @Test
    void theServersLogHasNoValueThatARestoreCouldNotConvert() {
        Postgres server = ownServer("-c fsync=off");
        db.job("j1", "n1");
        sweep().ok();

        for (String value : List.of("config={private", "queuedAt=private", "status=private")) {
            assertThat(cli("restore j1 --set " + value).exit()).isEqualTo(2);
        }
        assertThat(server.log()).doesNotContain("private");
    }
}
