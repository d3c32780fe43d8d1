package ingestgc.cli;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Result;
import ingestgc.run.Failure;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UsageTest extends Scenario {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            swep | unknown command swep; did you mean sweep?
            sweep --dryrun | did you mean --dry-run?
            sweep --max-job=5 | did you mean --max-jobs?
            --max-jobs 5 sweep | flags follow the command
            sweep --list | --list needs --dry-run
            sweep --grace 0s | bad grace "0s" (--grace): must be at least 1ms
            sweep --grace=-5m | bad grace
            sweep --grace= | bad grace (--grace): the value is empty
            sweep --grace 1h --grace 2h | --grace
            sweep --exclude-namespace --dry-run | --exclude-namespace
            sweep --max-jobs 0 | bad max-jobs
            sweep --max-jobs 9223372036854775808 | bad max-jobs
            sweep --batch-size 1e3 | bad batch-size
            sweep --max-rate NaN | bad max-rate
            sweep --webhook-allow 10.0.0.0/40 | bad webhook-allow
            sweep --config nowhere.yaml | config nowhere.yaml: no such file
            serve --schedule never | bad schedule
            serve --listen 127.0.0.1:99999 | bad listen
            sweep postgres://u:hunter2@h/d | unknown argument postgres://***@h/d
            sweep --password=hunter2 | unknown option --password
            explain j1 j2 | unknown argument j2
            restore | give job ids, --run, --since or --younger-than
            restore --run 12 | expected a run's whole id
            history --since yesterday | expected a duration before now
            history --since 2026-02-30 | expected a duration before now
            history --csv --json | either --csv or --json
            replay --endpoint w1 | --since
            hold | ID
            pause --for 5 | expected a duration
            resume --all --reason x | either --reason or --all
            pause --namespace n1 | pause cannot be narrowed by --namespace
            migrate --exclude-namespace n1 | cannot be narrowed
            sweep --max-missing-documents 0.2 | including the % sign
            sweep --webhooks maybe | expected on, off or agentset
            sweep --config= | --config is empty
            reconcile --counters bytes | --counters
            retry | or give --all
            forget 1 --all | or give --all
            forget one | unknown argument one
            pause --for 0s | --for must be at least 1ms
            hold o1 --min-age 0s | --min-age must be at least 1ms
            explain j1 --external-id x | either an id or --external-id
            explain j1,j2 | one id at a time
            """)
    void badUsageIsOneLineThatNamesTheCauseBeforeTheDatabaseIsTouched(String line, String message) {
        Proxy proxy = proxy();

        Result result = cli(line);

        assertThat(result.exit()).isEqualTo(2);
        assertThat(result.err()).contains(message).hasLineCount(1).doesNotContain("hunter2");
        assertThat(result.out()).isEmpty();
        assertThat(proxy.traces()).isEmpty();
    }

    @Test
    void aMistypedVariableIsRefused() {
        environment.put("INGEST_GC_EXCLUDE_NAMESPACES", "n1");

        assertThat(sweep().err())
                .contains("unknown setting INGEST_GC_EXCLUDE_NAMESPACES; did you mean INGEST_GC_EXCLUDE_NAMESPACE?");
    }

    @Test
    void helpAndCompletionNeedNoDatabase() {
        environment.clear();

        assertThat(cli("--help").ok().out()).contains("Examples:", "reconcile");
        assertThat(cli("sweep --help").ok().out())
                .contains("--dry-run", "--max-jobs=N", "Default: 100000")
                .doesNotContain("--listen");
        assertThat(cli("completion").ok().out()).contains("complete -F", "--exclude-namespace");
        assertThat(cli("").exit()).isEqualTo(2);
    }

    @Test
    void helpGroupsTheCommandsAndTheFlagsAndMarksTheStoredSettings() {
        assertThat(cli("--help").out())
                .containsSubsequence(
                        "Collect and inspect:\n  sweep ", "Protect and undo:", "  hold ", "Manage webhooks:");
        assertThat(cli("sweep --help").out())
                .containsSubsequence(
                        "Options:", "--dry-run", "Which jobs are collected:", "--grace=", "Webhooks:", "--webhooks=")
                .containsPattern("--grace=DURATION\\s+\\[stored]")
                .containsPattern("--organization=\\S+\\s+\\[stored]")
                .doesNotContainPattern("--max-jobs=N\\s+\\[stored]");
        assertThat(cli("history --help").out()).contains("--organization").doesNotContain("[stored]");
    }

    @Test
    void aJdbcUrlWorksAndTheSummaryReadsAsSentences() {
        db.job("j1", "n1");
        environment.put("DATABASE_URL", db.jdbcUrl());

        assertThat(cli("sweep").ok().out()).matches("""
                Sweep: deleted 1 job, skipped 0, failed 0 \\(complete, \\w+\\)
                Webhooks: 0 queued, 0 delivered, 0 pending, 0 parked
                """);
    }

    @Test
    void everyJsonLogLineCarriesTheRunsId() {
        db.namespace("line\nbreak", "o1").job("j1", "line\nbreak");
        beforeEachDelete("raise 'no'");

        Result result = sweep("--log-format json");

        assertThat(result.err().lines())
                .hasSizeGreaterThan(2)
                .allSatisfy(
                        line -> assertThat(new Result(0, line, "").at("runId")).isEqualTo(result.at("runId")));
    }

    @Test
    void aStackTraceShowsNoCredentialAndMovesNoCursor() {
        Failure.of(new IllegalStateException("cannot reach https://user:hunter2@example.test \u001b[2J"));

        assertThat(log()).contains("IllegalStateException", "at ingestgc.").doesNotContain("hunter2", "\u001b");
    }
}
