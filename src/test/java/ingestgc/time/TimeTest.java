package ingestgc.time;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TimeTest {
    @ParameterizedTest
    @CsvSource({
        "500ms, PT0.5S, 500ms",
        "90s, PT90S, 1m30s",
        "1h30m, PT90M, 1h30m",
        "1h 30m 5s, PT1H30M5S, 1h30m",
        "24H, P1D, 1d",
        "30m, PT30M, 30min",
        "30MIN, PT30M, 30min",
        "1h 30min, PT90M, 1h30m",
        "1d5min, PT24H5M, 1d",
        "0s, PT0S, 0ms",
        "pt2h, PT2H, 2h",
        "P2W, P14D, 14d"
    })
    void durationsAreReadAndWrittenAsPeopleDo(String text, Duration duration, String written) {
        assertThat(Durations.parse(text)).isEqualTo(duration);
        assertThat(Durations.format(duration)).isEqualTo(written);
        assertThat(Durations.parseRetention(Durations.formatExactly(duration))).isEqualTo(duration);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "24",
                "-1h",
                "-PT1H",
                "1.5h",
                "30m1h",
                "1M",
                "P1M",
                "36501d",
                "99999999999999999999d",
                "9223372036854775807d"
            })
    void anUnclearOrImpossibleDurationIsRefused(String text) {
        assertThatIllegalArgumentException().isThrownBy(() -> Durations.parse(text));
    }

    @Test
    void backoffGrowsToItsCapAndJitterOnlyLengthensIt() {
        Backoff backoff = new Backoff(Duration.ofSeconds(10), 3, Duration.ofSeconds(100));

        List<Duration> seconds =
                Stream.generate(() -> backoff.after(2)).limit(100).distinct().toList();

        assertThat(seconds)
                .hasSizeGreaterThan(1)
                .allSatisfy(wait -> assertThat(wait).isBetween(Duration.ofSeconds(30), backoff.longestAfter(2)));
        assertThat(backoff.longestAfter(2)).isBetween(Duration.ofMillis(35_999), Duration.ofSeconds(36));
        assertThat(backoff.after(100_000)).hasSeconds(100);
        assertThat(backoff.span(5)).hasSeconds(10 + 30 + 90 + 100);
    }

    @Test
    void aDeadlineNeverOutlivesItsParentOrItsCancellation() {
        Cancellation signal = new Cancellation();
        Deadline hour = new Deadline(Duration.ofHours(1), signal);

        assertThat(hour.within(Duration.ofDays(1)).remaining()).isBetween(Duration.ofMinutes(59), Duration.ofHours(1));
        assertThat(hour.share(0.5).remaining()).isBetween(Duration.ofMinutes(29), Duration.ofMinutes(30));
        assertThat(hour.within(Duration.ZERO).sleep(Duration.ofDays(1))).isFalse();
        assertThat(hour.sleep(Duration.ZERO)).isTrue();
        signal.cancel();
        assertThat(hour.sleep(Duration.ofDays(1))).isFalse();
    }
}
