package ingestgc.schedule;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.time.Instant;
import java.util.TimeZone;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ScheduleTest {
    /** It starts on a Sunday, in the hour that Los Angeles repeats. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            0 * * * *         | 2026-11-01T09:00:00Z
            */20 * * * *      | 2026-11-01T08:40:00Z
            0 3 * * *         | 2026-11-02T03:00:00Z
            0 0 15 dec *      | 2026-12-15T00:00:00Z
            0 0 * * 0         | 2026-11-08T00:00:00Z
            0 0 * * 7         | 2026-11-08T00:00:00Z
            0 0 * * 1-5       | 2026-11-02T00:00:00Z
            0 0 * * fri-sun   | 2026-11-06T00:00:00Z
            0 0 * * */3       | 2026-11-04T00:00:00Z
            0 0 * * 6,2       | 2026-11-03T00:00:00Z
            5 0 * * * ?       | 2026-11-01T09:00:05Z
            0 0 0 1 1 ? 2099  | 2099-01-01T00:00:00Z
            0 22-2 * * *      | 2026-11-01T22:00:00Z
            0 0 0 ? * 2       | 2026-11-02T00:00:00Z
            0 0 0 ? * */2     | 2026-11-03T00:00:00Z
            0 0 0 ? * SAT-MON | 2026-11-02T00:00:00Z
            0 0 0 ? * 6L      | 2026-11-27T00:00:00Z
            0 0 0 ? * FRIL    | 2026-11-27T00:00:00Z
            0 0 0 ? * 6#3     | 2026-11-20T00:00:00Z
            0 0 0 L-2 * ?     | 2026-11-28T00:00:00Z
            0 0 0 15W * ?     | 2026-11-16T00:00:00Z
            0 0 0 LW * ?      | 2026-11-30T00:00:00Z
            0 3 15W * *       | 2026-11-16T03:00:00Z
            """)
    void crontabAndQuartzFieldsAreReadInUtc(String text, Instant next) {
        TimeZone usual = TimeZone.getDefault();
        TimeZone.setDefault(TimeZone.getTimeZone("America/Los_Angeles"));
        try {
            assertThat(Schedule.parse(text).next(Instant.parse("2026-11-01T08:30:00Z")))
                    .contains(next);
        } finally {
            TimeZone.setDefault(usual);
        }
    }

    /** The runs that follow noon on Sunday, 1 November 2026, as month, day and hour. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            @hourly                     | 11-01T13 11-01T14
            @daily                      | 11-02T00 11-03T00
            @midnight                   | 11-02T00 11-03T00
            @weekly                     | 11-08T00 11-15T00
            @monthly                    | 12-01T00 01-01T00
            @yearly                     | 01-01T00 01-01T00
            @Annually                   | 01-01T00 01-01T00
            0 0 1 JAN-DEC/2 *           | 01-01T00 03-01T00
            0 0 0 1 FEB/3 ?             | 02-01T00 05-01T00
            0 0 0 ? * MON-FRI/2         | 11-02T00 11-04T00 11-06T00
            0 0 0 ? * MONDAY-WEDNESDAY  | 11-02T00 11-03T00 11-04T00 11-09T00
            0 3 ? * MON                 | 11-02T03 11-09T03
            0 */24 * * *                | 11-02T00 11-03T00
            */60 * * * *                | 11-01T13 11-01T14
            0 0 10 * 1                  | 11-02T00 11-09T00 11-10T00 11-16T00
            0 0 */2 * 1                 | 11-09T00 11-23T00 12-07T00
            0 0 * * * *                 | 11-01T13 11-01T14
            0 0 0 * * 1                 | 11-02T00 11-09T00
            0 0 0 * * */3               | 11-02T00 11-05T00 11-08T00
            0 0 0 ? * 0,2               | 11-03T00 11-08T00
            0 0 0 * * 5L                | 11-27T00 12-25T00
            0 0 0 13 * FRI              | 11-13T00 08-13T00
            """)
    void aScheduleRunsAsCronOrSpringWouldRunIt(String text, String runs) {
        Schedule schedule = Schedule.parse(text);
        Instant time = Instant.parse("2026-11-01T12:00:00Z");

        for (String run : runs.split(" ", -1)) {
            time = schedule.next(time).orElseThrow();
            assertThat(time.toString()).endsWith(run + ":00:00Z");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "hourly",
                "* * * *",
                "61 * * * *",
                "@reboot",
                "99 * * * *",
                "5x * * * *",
                "1,,2 * * * *",
                "0 0 * JANUARYX *",
                "0 0 0 ? * 2#1,6",
                "0 0 0 30 2 MON",
                "0 0 * * 8",
                "0 0 * * 5-1",
                "0 0 30 2 *",
                "0 0 0 1 1 ? 2001",
                "*/0 * * * *"
            })
    void whatCannotRunAsWrittenIsRefused(String text) {
        assertThatIllegalArgumentException().isThrownBy(() -> Schedule.parse(text));
    }
}
