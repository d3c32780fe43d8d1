package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.lab.Proxy.Loss;
import ingestgc.lab.Result;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MissingDocumentsTest extends Scenario {
    @BeforeEach
    void jobsWithDocuments() {
        db.jobs("j", 400, "n1");
        fill("n1");
        db.sql("create table backup as table document");
    }

    @Test
    void aTruncatedTableIsRefusedByEveryCommandUntilItsDocumentsAreBack() {
        db.job("garbage", "n1");
        db.sql("truncate document");

        for (String command : List.of("sweep", "sweep --max-jobs 5", "sweep --dry-run", "doctor")) {
            Result result = cli(command);
            assertThat(result.exit()).as(command).isEqualTo(3);
            assertThat(result.out() + result.err()).contains("400 of the 400 documents");
        }
        assertThat(db.count("ingest_job")).isEqualTo(401);

        db.sql("insert into document table backup");
        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
    }

    @ParameterizedTest
    @CsvSource({"99, 0%, 0", "100, 20%, 3", "100, 25%, 0", "400, 99.9%, 3", "400, 100%, 0"})
    void bothTheNumberAndTheShareMustBeOver(int missing, String most, int exit) {
        db.jobs("k", 200, "n1");
        db.sql("delete from document where id in (select id from document limit " + missing + ")");

        assertThat(sweep("--max-missing-documents " + most).exit()).isEqualTo(exit);
    }

    @Test
    void aTrueBacklogPasses() {
        db.sql("delete from document; update namespace set \"totalDocuments\" = 0");

        assertThat(sweep().outcome()).isEqualTo("exit 0, complete: 400 deleted, 0 skipped, 0 failed");
    }

    @Test
    void theUsualHourCountsNoDocuments() {
        db.namespace("n2", "o1").jobs("k", 2_000, "n2");
        fill("n2");
        db.jobs("garbage", 150, "n1");
        proxy().loseCommit("as missing", Loss.BEFORE, 1);

        assertThat(sweep().ok().at("deleted", "recoveries/succeeded")).isEqualTo("150 0");
    }

    @Test
    void aTableOfManyPagesLosesNotEvenItsFirst() {
        db.jobs("k", 60_000, "n1");
        db.sql("truncate document");

        assertThat(sweep("--max-jobs 9999999").outcome()).isEqualTo("exit 3, error: 0 deleted, 0 skipped, 0 failed");
    }
}
