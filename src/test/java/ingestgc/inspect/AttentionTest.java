package ingestgc.inspect;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class AttentionTest {
    private static final Map<String, Duration> LIMITS = Map.of(
            "ingest_gc_last_success_timestamp_seconds", Attention.WITHOUT_SUCCESS,
            "ingest_gc_webhook_oldest_pending_age_seconds", Attention.PENDING,
            "ingest_gc_overdue_copy_age_seconds", Attention.OVERDUE);

    @Test
    void statusAndTheAlertsHaveTheSameLimits() throws IOException {
        assertThat(Pattern.compile("(ingest_gc_\\w+_seconds)\\)* > (\\d+) \\* 3600")
                        .matcher(Files.readString(Path.of("ops/prometheus/alerts.yaml")))
                        .results()
                        .collect(toMap(
                                limit -> limit.group(1), limit -> Duration.ofHours(Long.parseLong(limit.group(2))))))
                .isEqualTo(LIMITS);
    }
}
