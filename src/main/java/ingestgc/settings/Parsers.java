package ingestgc.settings;

import ingestgc.input.PastedText;
import ingestgc.sender.AddressPolicy;
import ingestgc.time.Durations;
import java.math.BigInteger;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import okhttp3.HttpUrl;

/**
 * Parsers for the values of settings. For invalid text, each parser throws an {@link IllegalArgumentException} whose
 * message describes the expected value.
 */
final class Parsers {
    private Parsers() {}

    static Duration positiveDuration(String text) {
        return positive(Durations.parse(text));
    }

    static Duration retention(String text) {
        return positive(Durations.parseRetention(text));
    }

    static Duration retentionOrZero(String text) {
        return text.equals("0") ? Duration.ZERO : Durations.parseRetention(text);
    }

    private static Duration positive(Duration duration) {
        check(duration.toMillis() > 0, "must be at least 1ms");
        return duration;
    }

    static long wholeNumber(String text, long maximum) {
        BigInteger count = new BigInteger(text.matches("[0-9]+") ? text : "0");
        check(
                count.signum() > 0 && count.compareTo(BigInteger.valueOf(maximum)) <= 0,
                "expected a whole number from 1" + (maximum == Long.MAX_VALUE ? " upwards" : " to " + maximum));
        return count.longValue();
    }

    static double percent(String text) {
        check(
                text.matches("(100|[0-9]{1,2}(\\.[0-9]{1,6})?) ?%"),
                "expected a percentage from 0% to 100%, including the % sign");
        return Double.parseDouble(text.replace("%", ""));
    }

    static String webhookMode(String text) {
        check(text.matches("(?i)on|off|true|false|agentset"), "expected on, off or agentset");
        return text.toLowerCase(Locale.ROOT).replace("true", "on").replace("false", "off");
    }

    static Duration durationOrZero(String text) {
        return text.equals("0") ? Duration.ZERO : Durations.parse(text);
    }

    static double rate(String text) {
        check(
                text.matches("[0-9]{1,12}(\\.[0-9]{1,6})?") && Double.parseDouble(text) > 0,
                "expected a number above zero");
        return Double.parseDouble(text);
    }

    static AddressPolicy ranges(String text) {
        return new AddressPolicy(PastedText.items(text).stream()
                .map(AddressPolicy::range)
                .distinct()
                .sorted()
                .toList());
    }

    static InetSocketAddress address(String text) {
        Matcher address =
                Pattern.compile("(\\[[\\p{XDigit}:.]+]|[\\w.-]+):([0-9]{1,5})").matcher(text);
        check(address.matches(), "expected HOST:PORT, such as 127.0.0.1:9464 or 0.0.0.0:9464");
        return InetSocketAddress.createUnresolved(address.group(1), Integer.parseInt(address.group(2)));
    }

    static HttpUrl url(String text) {
        HttpUrl url = HttpUrl.parse(text);
        if (url == null) {
            throw new IllegalArgumentException("expected an http or https URL");
        }
        return url;
    }

    static String logFormat(String text) {
        check(text.matches("(?i)text|json"), "expected text or json");
        return text.toLowerCase(Locale.ROOT);
    }

    private static void check(boolean valid, String otherwise) {
        if (!valid) {
            throw new IllegalArgumentException(otherwise);
        }
    }
}
