package ingestgc.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Result;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("unmigrated")
class DryRunTest extends Scenario {
    @BeforeEach
    void threeJobsAndTwoEndpoints() {
        db.namespace("n2", "o2").job("j3", "n2");
        db.job("j1", "n1");
        db.job("j2", "n1", "FAILED", "2 days");
        db.endpoint("w1", "o1", receiver.url("/"));
        db.endpoint("w2", "o1", receiver.url("/"));
    }

    @Test
    void itCountsWhatTheRealRunThenDoesAndWritesNothing() {
        Result preview = sweep("--dry-run");

        assertThat(preview.outcome()).isEqualTo("exit 0, complete: 0 deleted, 0 skipped, 0 failed");
        assertThat(preview.at("dryRun", "eligible", "webhooks/queued", "namespaces/0/statuses"))
                .isEqualTo("true 3 4 {\"COMPLETED\":1,\"FAILED\":1}");
        assertThat(db.count("pg_namespace where nspname = 'ingest_gc'")).isZero();
        assertThat(receiver.requests()).isEmpty();
        assertThat(sweep().at("dryRun", "deleted", "webhooks/queued")).isEqualTo("false 3 4");
    }

    @Test
    void itWorksForAReadOnlyRoleBeforeTheFirstRun() {
        role("grant select on all tables in schema public to ROLE; alter role ROLE"
                + " set default_transaction_read_only = on");

        assertThat(cli("sweep --dry-run --list").ok().out()).startsWith("""
                j1  n1  COMPLETED
                j2  n1  FAILED
                j3  n2  COMPLETED

                NAMESPACE  ORGANIZATION          COMPLETED  FAILED  CANCELLED  WEBHOOKS
                n1         o1 (An organization)          1       1          0         4
                n2         o2 (An organization)          1       0          0         0

                Dry run: would delete 3 jobs and queue 4 webhooks (complete,""");
    }

    @Test
    void anIdCannotMoveTheCursorOfATerminal() {
        db.job("evil\u001b[2J\nforged\u009b", "n1");

        assertThat(cli("sweep --dry-run --list").out()).startsWith("evil\\u001b[2J\\u000aforged\\u009b  n1");
        assertThat(sweep("--dry-run --list"))
                .satisfies(
                        result -> assertThat(result.at("jobs/0/id")).isEqualTo("evil\u001b[2J\nforged\u009b"),
                        result -> assertThat(result.out().strip()).matches("[ -~]+"));
    }
}
