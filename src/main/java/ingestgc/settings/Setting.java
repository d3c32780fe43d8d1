package ingestgc.settings;

import static java.util.stream.Collectors.toSet;

import ingestgc.host.IdKind;
import ingestgc.input.PastedText;
import ingestgc.schedule.Schedule;
import ingestgc.sender.AddressPolicy;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import okhttp3.HttpUrl;

/**
 * The list of all settings. Each one's flag, variable, key, help and default come from its entry here.
 *
 * @param label what the value looks like, for the help
 * @param defaultValue the default, or empty for none
 */
public record Setting<T>(
        Topic topic,
        Shape shape,
        String name,
        String label,
        String defaultValue,
        Function<String, T> parser,
        String help) {
    /** Every command accepts every setting, and its help shows those of its own topics. */
    public enum Topic {
        LISTS,
        SELECTION,
        COLLECTION,
        WEBHOOKS,
        SERVICE,
        ONE_SHOT,
        TIME_LIMIT,
        GENERAL
    }

    public enum Shape {
        VALUE,
        LIST,
        /** It can hold a password or a token, so it is never stored or shown. */
        SECRET
    }

    private static final List<Setting<?>> DECLARED = new ArrayList<>();

    public static final Setting<Duration> GRACE =
            duration(Topic.SELECTION, "grace", "24h", "How long after its last update a job is kept.");
    public static final Setting<Duration> GRACE_FAILED =
            duration(Topic.SELECTION, "grace-failed", "", "The grace of FAILED jobs, if it differs.");
    public static final Setting<Duration> GRACE_CANCELLED =
            duration(Topic.SELECTION, "grace-cancelled", "", "The grace of CANCELLED jobs, if it differs.");
    public static final Setting<Duration> GRACE_EMPTY = duration(
            Topic.SELECTION,
            "grace-empty",
            "",
            "How long a job is kept after its last document was deleted. Needs sql/watch.sql.");
    public static final Setting<List<String>> NAMESPACE = ids("namespace", "Only these namespaces.");
    public static final Setting<List<String>> ORGANIZATION = ids("organization", "Only these organizations.");
    public static final Setting<List<String>> EXCLUDE_NAMESPACE = ids("exclude-namespace", "Never these namespaces.");
    public static final Setting<List<String>> EXCLUDE_ORGANIZATION =
            ids("exclude-organization", "Never these organizations.");

    public static final Setting<Long> MAX_JOBS =
            count(Topic.COLLECTION, "max-jobs", "100000", Long.MAX_VALUE, "Most deletions in one run.");
    public static final Setting<Long> BATCH_SIZE =
            count(Topic.COLLECTION, "batch-size", "1000", Integer.MAX_VALUE, "Most deletions in one transaction.");
    public static final Setting<Long> WORKERS =
            count(Topic.COLLECTION, "workers", "1", 32, "Most transactions at once.");
    public static final Setting<Double> MAX_RATE =
            declare(Topic.COLLECTION, "max-rate", "N", "", Parsers::rate, "Most deletions a second.");
    public static final Setting<Duration> MAX_REPLICA_LAG =
            duration(Topic.COLLECTION, "max-replica-lag", "", "Wait while a replica is further behind than this.");
    public static final Setting<Duration> HISTORY = duration(
            Topic.COLLECTION, "history", "30d", "How long runs, collected ids and sent webhooks are remembered.");

    public static final Setting<Duration> UNDO_WINDOW = declare(
            Topic.COLLECTION,
            "undo-window",
            "DURATION",
            "7d",
            Parsers::durationOrZero,
            "How long a collected job can be restored. 0 keeps no copy.");
    public static final Setting<Double> MAX_MISSING_DOCUMENTS = declare(
            Topic.SELECTION,
            "max-missing-documents",
            "PERCENT",
            "20%",
            Parsers::percent,
            "Skip a namespace if more than this share of its documents is missing.");
    public static final Setting<Duration> FULL_SCAN_EVERY = duration(
            Topic.COLLECTION,
            "full-scan-every",
            "24h",
            "With sql/watch.sql, how often a run still reads the whole table.");

    public static final Setting<String> WEBHOOKS = declare(
            Topic.WEBHOOKS,
            "webhooks",
            "on|off|agentset",
            "on",
            Parsers::webhookMode,
            "With off, nothing is queued or sent. With agentset, Agentset sends them through Trigger.dev.");
    public static final Setting<Double> HANDOVER_RATE = declare(
            Topic.WEBHOOKS,
            "handover-rate",
            "N",
            "5",
            Parsers::rate,
            "With `webhooks: agentset`, most hand-overs a second.");
    public static final Setting<Duration> WEBHOOK_TIMEOUT =
            duration(Topic.WEBHOOKS, "webhook-timeout", "20s", "How long a receiver has to answer.");
    public static final Setting<Long> WEBHOOK_MAX_ATTEMPTS = count(
            Topic.WEBHOOKS, "webhook-max-attempts", "10", 100_000, "Attempts before parking, the first included.");
    public static final Setting<Duration> WEBHOOK_BACKOFF = duration(
            Topic.WEBHOOKS, "webhook-backoff", "12s", "The first wait; each next is 12 times longer, up to 24h.");
    public static final Setting<Duration> WEBHOOK_LINGER = declare(
            Topic.ONE_SHOT,
            "webhook-linger",
            "DURATION",
            "15s",
            Parsers::durationOrZero,
            "Stay for a retry that is due this soon.");
    public static final Setting<AddressPolicy> WEBHOOK_ALLOW = declare(
            Topic.WEBHOOKS,
            Shape.LIST,
            "webhook-allow",
            "CIDR,...",
            "",
            Parsers::ranges,
            "Private ranges that webhooks may reach.");

    public static final Setting<Schedule> SCHEDULE =
            declare(Topic.SERVICE, "schedule", "CRON", "0 * * * *", Schedule::parse, "When to sweep, in UTC.");
    public static final Setting<InetSocketAddress> LISTEN = declare(
            Topic.SERVICE,
            "listen",
            "HOST:PORT",
            "127.0.0.1:9464",
            Parsers::address,
            "Where /metrics and /healthz answer.");
    public static final Setting<Path> METRICS_FILE =
            declare(Topic.ONE_SHOT, "metrics-file", "FILE", "", Path::of, "Write Prometheus metrics to this file.");
    public static final Setting<HttpUrl> PUSHGATEWAY = declare(
            Topic.ONE_SHOT, Shape.SECRET, "pushgateway", "URL", "", Parsers::url, "Push metrics to this Pushgateway.");

    public static final Setting<Duration> MAX_DURATION =
            duration(Topic.TIME_LIMIT, "max-duration", "30m", "The longest that one run of this command takes.");
    public static final Setting<Duration> RECOVERY_BUDGET =
            duration(Topic.GENERAL, "recovery-budget", "5m", "How long one database outage is retried.");
    public static final Setting<String> LOG_FORMAT =
            declare(Topic.GENERAL, "log-format", "text|json", "text", Parsers::logFormat, "The form of log lines.");

    public static final List<Setting<?>> ALL = List.copyOf(DECLARED);

    /** The lists that narrow a command. */
    public static final List<Setting<?>> ID_LISTS =
            List.of(NAMESPACE, ORGANIZATION, EXCLUDE_NAMESPACE, EXCLUDE_ORGANIZATION);

    /** The schedule's settings, which live in the database. */
    public static final List<Setting<?>> STORED = List.of(
            GRACE,
            GRACE_FAILED,
            GRACE_CANCELLED,
            GRACE_EMPTY,
            NAMESPACE,
            ORGANIZATION,
            EXCLUDE_NAMESPACE,
            EXCLUDE_ORGANIZATION,
            MAX_RATE,
            MAX_REPLICA_LAG,
            HISTORY,
            UNDO_WINDOW,
            MAX_MISSING_DOCUMENTS,
            WEBHOOKS,
            WEBHOOK_ALLOW);

    /** The setting with this name, in any letter case and with dashes or underscores. */
    static Optional<Setting<?>> named(String typed) {
        String name = typed.strip().toLowerCase(Locale.ROOT).replace('_', '-');
        return ALL.stream().filter(setting -> setting.name.equals(name)).findFirst();
    }

    /** Whether two texts mean the same, however they are spelled. An empty one means that there is no value. */
    boolean meanTheSame(String one, String other) {
        return one.equals(other)
                || (!one.isEmpty() && !other.isEmpty() && meaning(one).equals(meaning(other)));
    }

    private Object meaning(String text) {
        if (ID_LISTS.contains(this)) {
            return PastedText.items(text).stream().map(idKind()::withoutPrefix).collect(toSet());
        }
        return parser.apply(text);
    }

    /** For one of the four lists. */
    IdKind idKind() {
        return equals(NAMESPACE) || equals(EXCLUDE_NAMESPACE) ? IdKind.NAMESPACE : IdKind.ORGANIZATION;
    }

    /** A valid text as one word, which can be pasted into a command. */
    String asOneWord(String text) {
        return isList() ? String.join(",", PastedText.items(text)) : text.replace(" ", "");
    }

    public boolean isSecret() {
        return shape == Shape.SECRET;
    }

    public String flag() {
        return "--" + name;
    }

    public String variable() {
        return GivenSettings.PREFIX + name.toUpperCase(Locale.ROOT).replace('-', '_');
    }

    /**
     * Exclusions from the file, a variable and a flag add up, since one that was overridden would lose what it was
     * meant to keep.
     */
    boolean accumulates() {
        return equals(EXCLUDE_NAMESPACE) || equals(EXCLUDE_ORGANIZATION);
    }

    public String helpWithDefault() {
        return defaultValue.isEmpty() ? help : help + " Default: " + defaultValue;
    }

    public boolean isList() {
        return shape == Shape.LIST;
    }

    private static <T> Setting<T> declare(
            Topic topic, String name, String label, String defaultValue, Function<String, T> parser, String help) {
        return declare(topic, Shape.VALUE, name, label, defaultValue, parser, help);
    }

    private static <T> Setting<T> declare(
            Topic topic,
            Shape shape,
            String name,
            String label,
            String defaultValue,
            Function<String, T> parser,
            String help) {
        Setting<T> setting = new Setting<>(topic, shape, name, label, defaultValue, parser, help);
        DECLARED.add(setting);
        return setting;
    }

    private static Setting<Duration> duration(Topic topic, String name, String defaultValue, String help) {
        return declare(topic, name, "DURATION", defaultValue, Parsers::positiveDuration, help);
    }

    private static Setting<Long> count(Topic topic, String name, String defaultValue, long maximum, String help) {
        return declare(topic, name, "N", defaultValue, text -> Parsers.wholeNumber(text, maximum), help);
    }

    private static Setting<List<String>> ids(String name, String help) {
        return declare(Topic.LISTS, Shape.LIST, name, "ID,...", "", PastedText::items, help);
    }
}
