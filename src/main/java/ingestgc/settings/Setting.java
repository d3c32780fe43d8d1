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
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Function;
import okhttp3.HttpUrl;

/**
 * The definition of one setting. This class also declares every setting as a constant. A setting's flag, environment
 * variable, YAML key, help text and default are all derived from its declaration.
 *
 * @param defaultValue the default value as text, or an empty string if there is no default
 * @param storage present if the setting is stored in the database
 */
public record Setting<T>(
        Topic topic, Syntax<T> syntax, String name, String defaultValue, String help, Optional<Storage<T>> storage) {
    /**
     * A group of related settings, which {@code --help} lists under one heading. Each command lists only the groups
     * that apply to it, but recognises the flags of all settings.
     */
    public enum Topic {
        SELECTION("Which jobs are collected"),
        LISTS("Which namespaces and organizations"),
        RETENTION("History and undo"),
        COLLECTION("Size and speed of a run"),
        WEBHOOKS("Webhooks"),
        SERVICE("Schedule and monitoring"),
        ONE_SHOT("At the end of a run"),
        TIME_LIMIT("General"),
        GENERAL("General");

        /** The heading under which the help lists the topic's settings. */
        public final String heading;

        Topic(String heading) {
            this.heading = heading;
        }
    }

    public enum Shape {
        VALUE,
        LIST,
        /**
         * A value that lists namespaces or organizations whose jobs must not be deleted. A command-line flag such as
         * {@code --exclude-namespace} extends the configured list and never replaces it. An excluded customer therefore
         * cannot lose its protection by accident.
         */
        EXCLUSIONS,
        /** A value that can contain a password or a token, and so is never stored or displayed. */
        SECRET
    }

    /**
     * The syntax of a setting's value, with the function that parses it.
     *
     * @param label the placeholder for the value in the help, such as {@code DURATION}
     * @param idKind the kind of id, if the value is a list of ids
     */
    public record Syntax<T>(Shape shape, String label, Function<String, T> parser, Optional<IdKind> idKind) {}

    /**
     * The rules for overriding a stored setting with a flag.
     *
     * @param weakens tests whether the flag's value (the first argument) gives less protection than the stored value
     *     (the second), as a shorter grace period does. Such a flag requires {@code --override}.
     * @param fallback another setting, whose stored value applies if this setting has no stored value
     */
    public record Storage<T>(BiPredicate<T, T> weakens, Optional<Setting<T>> fallback) {}

    private static final List<Setting<?>> DECLARED = new ArrayList<>();

    private static final Syntax<Duration> DURATION = value("DURATION", Parsers::positiveDuration);
    private static final Syntax<Duration> RETENTION = value("DURATION", Parsers::retention);
    private static final Syntax<Double> RATE = value("N", Parsers::rate);

    public static final Setting<Duration> GRACE = stored(
            Topic.SELECTION,
            RETENTION,
            "grace",
            "24h",
            Setting::isShorter,
            "Grace period: how long a finished job with no documents is kept after its last update.");
    public static final Setting<Duration> GRACE_FAILED =
            graceOf("grace-failed", "Grace period for FAILED jobs. If it is not set, --grace applies.");
    public static final Setting<Duration> GRACE_CANCELLED =
            graceOf("grace-cancelled", "Grace period for CANCELLED jobs. If it is not set, --grace applies.");
    public static final Setting<Duration> GRACE_EMPTY = stored(
            Topic.SELECTION,
            RETENTION,
            "grace-empty",
            "",
            Setting::isShorter,
            "How long a job is kept after its last document was deleted. Requires the triggers that"
                    + " sql/watch.sql installs.");
    public static final Setting<List<String>> NAMESPACE =
            inclusions(IdKind.NAMESPACE, "Limit the command to the namespaces with these ids.");
    public static final Setting<List<String>> ORGANIZATION =
            inclusions(IdKind.ORGANIZATION, "Limit the command to the organizations with these ids.");
    public static final Setting<List<String>> EXCLUDE_NAMESPACE =
            exclusions(IdKind.NAMESPACE, "Skip the namespaces with these ids.");
    public static final Setting<List<String>> EXCLUDE_ORGANIZATION =
            exclusions(IdKind.ORGANIZATION, "Skip the organizations with these ids.");

    public static final Setting<Long> MAX_JOBS = local(
            Topic.COLLECTION,
            count(Long.MAX_VALUE),
            "max-jobs",
            "100000",
            "Maximum number of jobs to delete in one run.");
    public static final Setting<Long> BATCH_SIZE = local(
            Topic.COLLECTION,
            count(Integer.MAX_VALUE),
            "batch-size",
            "1000",
            "Maximum number of jobs to delete in one transaction.");
    public static final Setting<Long> WORKERS = local(
            Topic.COLLECTION,
            count(32),
            "workers",
            "1",
            "Maximum number of transactions that delete jobs concurrently, up to 32.");
    public static final Setting<Double> MAX_RATE = stored(
            Topic.COLLECTION,
            RATE,
            "max-rate",
            "",
            Setting::neverWeakens,
            "Maximum number of jobs to delete per second.");
    public static final Setting<Duration> MAX_REPLICA_LAG = stored(
            Topic.COLLECTION,
            DURATION,
            "max-replica-lag",
            "",
            Setting::neverWeakens,
            "Maximum replication lag. Deletion waits while any replica lags by more than this.");
    public static final Setting<Duration> HISTORY = stored(
            Topic.RETENTION,
            RETENTION,
            "history",
            "30d",
            Setting::isShorter,
            "How long the records of runs, deleted jobs and finished webhook deliveries are kept.");
    public static final Setting<Duration> UNDO_WINDOW = stored(
            Topic.RETENTION,
            value("DURATION", Parsers::retentionOrZero),
            "undo-window",
            "7d",
            Setting::isShorter,
            "How long a deleted job can be restored. With 0, no undo copies are kept.");
    public static final Setting<Double> MAX_MISSING_DOCUMENTS = stored(
            Topic.SELECTION,
            value("PERCENT", Parsers::percent),
            "max-missing-documents",
            "20%",
            (flag, stored) -> flag > stored,
            "Skip a namespace if more than this percentage of the documents in its counter do not exist."
                    + " 100% disables the check.");
    public static final Setting<Duration> FULL_SCAN_EVERY = local(
            Topic.COLLECTION,
            DURATION,
            "full-scan-every",
            "24h",
            "How often a run reads the whole job table if sql/watch.sql is installed. Without it, every"
                    + " run reads the whole table.");

    public static final Setting<String> WEBHOOKS = stored(
            Topic.WEBHOOKS,
            value("on|off|agentset", Parsers::webhookMode),
            "webhooks",
            "on",
            (flag, stored) -> stored.equals("off") && !flag.equals("off"),
            "How webhooks are sent: by ingest-gc (on), by Agentset through Trigger.dev (agentset), or not"
                    + " at all (off). With off, no webhooks are queued either.");
    public static final Setting<Double> HANDOVER_RATE = local(
            Topic.WEBHOOKS,
            RATE,
            "handover-rate",
            "5",
            "Maximum number of webhooks to hand over to Agentset per second. Applies only with `webhooks:"
                    + " agentset`.");
    public static final Setting<Duration> WEBHOOK_TIMEOUT = local(
            Topic.WEBHOOKS,
            DURATION,
            "webhook-timeout",
            "20s",
            "Timeout of one attempt to send a webhook, including redirects.");
    public static final Setting<Long> WEBHOOK_MAX_ATTEMPTS = local(
            Topic.WEBHOOKS,
            count(100_000),
            "webhook-max-attempts",
            "10",
            "Maximum number of attempts to send a webhook, including the first. If all fail, the delivery"
                    + " is parked: kept, but not retried automatically.");
    public static final Setting<Duration> WEBHOOK_BACKOFF = local(
            Topic.WEBHOOKS,
            DURATION,
            "webhook-backoff",
            "12s",
            "Delay before the first retry of a failed webhook. Each later delay is 12 times the previous"
                    + " delay, up to 24h.");
    public static final Setting<Duration> WEBHOOK_LINGER = local(
            Topic.ONE_SHOT,
            value("DURATION", Parsers::durationOrZero),
            "webhook-linger",
            "15s",
            "Before exiting, wait for any webhook retry that is due within this time.");
    public static final Setting<AddressPolicy> WEBHOOK_ALLOW = stored(
            Topic.WEBHOOKS,
            new Syntax<>(Shape.LIST, "CIDR,...", Parsers::ranges, Optional.empty()),
            "webhook-allow",
            "",
            (flag, stored) -> !stored.allowed().containsAll(flag.allowed()),
            "Private IP address ranges to which webhooks may be sent.");

    public static final Setting<Schedule> SCHEDULE = local(
            Topic.SERVICE,
            value("CRON", Schedule::parse),
            "schedule",
            "0 * * * *",
            "Cron schedule on which to start sweeps, in UTC.");
    public static final Setting<InetSocketAddress> LISTEN = local(
            Topic.SERVICE,
            value("HOST:PORT", Parsers::address),
            "listen",
            "127.0.0.1:9464",
            "Address on which to serve /metrics and /healthz.");
    public static final Setting<Path> METRICS_FILE = local(
            Topic.ONE_SHOT,
            value("FILE", Path::of),
            "metrics-file",
            "",
            "File to which Prometheus metrics are written.");
    public static final Setting<HttpUrl> PUSHGATEWAY = local(
            Topic.ONE_SHOT,
            new Syntax<>(Shape.SECRET, "URL", Parsers::url, Optional.empty()),
            "pushgateway",
            "",
            "URL of a Prometheus Pushgateway to which metrics are pushed.");

    public static final Setting<Duration> MAX_DURATION =
            local(Topic.TIME_LIMIT, DURATION, "max-duration", "30m", "Maximum duration of one run of this command.");
    public static final Setting<Duration> RECOVERY_BUDGET = local(
            Topic.GENERAL,
            DURATION,
            "recovery-budget",
            "5m",
            "How long to keep retrying during one database outage before giving up.");
    public static final Setting<String> LOG_FORMAT =
            local(Topic.GENERAL, value("text|json", Parsers::logFormat), "log-format", "text", "Format of log lines.");

    public static final List<Setting<?>> ALL = List.copyOf(DECLARED);

    /** The settings that are stored in the database. */
    public static final List<Setting<?>> STORED =
            ALL.stream().filter(Setting::isStored).toList();

    /**
     * Returns the setting with the given name, if there is one. Letter case is ignored, and underscores match dashes.
     */
    static Optional<Setting<?>> named(String typed) {
        String name = typed.strip().toLowerCase(Locale.ROOT).replace('_', '-');
        return ALL.stream().filter(setting -> setting.name.equals(name)).findFirst();
    }

    T parse(String text) {
        return syntax.parser().apply(text);
    }

    /**
     * Returns whether two valid values of this setting are equivalent, such as {@code 720h} and {@code 30d}. An empty
     * string means that there is no value.
     */
    boolean areEquivalent(String one, String other) {
        if (one.isEmpty() || other.isEmpty() || one.equals(other)) {
            return one.equals(other);
        }
        return isList()
                ? itemMeanings(one).equals(itemMeanings(other))
                : parse(one).equals(parse(other));
    }

    /**
     * Compares two values of this list setting, and returns the distinct items of {@code list} that are not in
     * {@code other}. An id is the same item with or without its prefix, such as {@code org_}. An empty string is
     * treated as an empty list.
     */
    List<String> itemsNotIn(String list, String other) {
        Set<Object> seen = new HashSet<>(itemMeanings(other));
        return items(list).stream().filter(item -> seen.add(itemMeaning(item))).toList();
    }

    private Set<Object> itemMeanings(String list) {
        return items(list).stream().map(this::itemMeaning).collect(toSet());
    }

    private Object itemMeaning(String item) {
        return syntax.idKind().<Object>map(kind -> kind.withoutPrefix(item)).orElseGet(() -> parse(item));
    }

    private static List<String> items(String list) {
        return list.isEmpty() ? List.of() : PastedText.items(list);
    }

    /**
     * Formats a value of this setting as a single word, for use in a shell command. Spaces are removed. If this setting
     * takes a list, the items are separated by commas. For example, {@code "a, b"} becomes {@code "a,b"}.
     */
    String asOneWord(String text) {
        return isList() ? String.join(",", PastedText.items(text)) : text.replace(" ", "");
    }

    public boolean isStored() {
        return storage.isPresent();
    }

    public boolean isSecret() {
        return syntax.shape() == Shape.SECRET;
    }

    public boolean isList() {
        return syntax.shape() == Shape.LIST || isExclusion();
    }

    boolean isExclusion() {
        return syntax.shape() == Shape.EXCLUSIONS;
    }

    public String flag() {
        return "--" + name;
    }

    public String variable() {
        return GivenSettings.PREFIX + name.toUpperCase(Locale.ROOT).replace('-', '_');
    }

    public String helpWithDefault() {
        return defaultValue.isEmpty() ? help : help + " Default: " + defaultValue;
    }

    /** Declares a setting that is not stored in the database, and so is configured separately for each process. */
    private static <T> Setting<T> local(Topic topic, Syntax<T> syntax, String name, String defaultValue, String help) {
        return declare(new Setting<>(topic, syntax, name, defaultValue, help, Optional.empty()));
    }

    /**
     * Declares a setting that is stored in the database. A command-line flag can override the stored value for one run.
     *
     * @param weakens tests whether the flag's value is less safe than the stored value. For example, a shorter grace
     *     period is less safe, because jobs are deleted sooner.
     */
    private static <T> Setting<T> stored(
            Topic topic, Syntax<T> syntax, String name, String defaultValue, BiPredicate<T, T> weakens, String help) {
        Storage<T> storage = new Storage<>(weakens, Optional.empty());
        return declare(new Setting<>(topic, syntax, name, defaultValue, help, Optional.of(storage)));
    }

    /**
     * Declares a stored setting for how long jobs with one status, such as FAILED, are kept before they are deleted. If
     * the setting has no value, the general grace period {@link #GRACE} applies.
     */
    private static Setting<Duration> graceOf(String name, String help) {
        Storage<Duration> storage = new Storage<>(Setting::isShorter, Optional.of(GRACE));
        return declare(new Setting<>(Topic.SELECTION, RETENTION, name, "", help, Optional.of(storage)));
    }

    private static Setting<List<String>> inclusions(IdKind kind, String help) {
        Function<List<String>, Set<String>> ids =
                typed -> typed.stream().map(kind::withoutPrefix).collect(toSet());
        BiPredicate<List<String>, List<String>> addsAnId =
                (flag, stored) -> !ids.apply(stored).containsAll(ids.apply(flag));
        return stored(Topic.LISTS, ids(Shape.LIST, kind), kind.label(), "", addsAnId, help);
    }

    private static Setting<List<String>> exclusions(IdKind kind, String help) {
        return stored(
                Topic.LISTS, ids(Shape.EXCLUSIONS, kind), "exclude-" + kind.label(), "", Setting::neverWeakens, help);
    }

    private static <T> Setting<T> declare(Setting<T> setting) {
        DECLARED.add(setting);
        return setting;
    }

    private static boolean isShorter(Duration flag, Duration stored) {
        return flag.compareTo(stored) < 0;
    }

    private static <T> boolean neverWeakens(T flag, T stored) {
        return false;
    }

    private static <T> Syntax<T> value(String label, Function<String, T> parser) {
        return new Syntax<>(Shape.VALUE, label, parser, Optional.empty());
    }

    private static Syntax<Long> count(long maximum) {
        return value("N", text -> Parsers.wholeNumber(text, maximum));
    }

    private static Syntax<List<String>> ids(Shape shape, IdKind kind) {
        return new Syntax<>(shape, "ID,...", PastedText::items, Optional.of(kind));
    }
}
