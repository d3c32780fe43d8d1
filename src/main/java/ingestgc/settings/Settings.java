package ingestgc.settings;

import ingestgc.connect.ConnectionSettings;
import ingestgc.db.Retention;
import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.metrics.MetricsPublisher;
import ingestgc.outbox.WebhookSettings;
import ingestgc.rule.Grace;
import ingestgc.rule.Scope;
import ingestgc.rule.Selection;
import ingestgc.run.RunOrigin;
import ingestgc.run.RunSettings;
import ingestgc.run.StoredSettings;
import ingestgc.sender.AddressPolicy;
import ingestgc.sender.TaskApi;
import ingestgc.sweep.SweepSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import okhttp3.HttpUrl;
import org.jspecify.annotations.Nullable;

/**
 * The effective settings of a command. In order of precedence, a value comes from a flag, an environment variable, the
 * configuration file, the stored settings or the default. Every value has been validated.
 */
public final class Settings {
    /**
     * What a command will do with its {@link RunSettings}: preview a sweep, deliver webhooks or sweep. Only the
     * settings that matter for that use are fully checked.
     */
    public enum Use {
        /**
         * The command only reports which jobs would be deleted, and sends no webhooks. A real run may send webhooks
         * through Agentset's task service, Trigger.dev. A preview does not need that service's API key.
         */
        PREVIEW,
        DELIVER,
        SWEEP
    }

    private final GivenSettings given;
    private final StoredSettingsCheck storedCheck;
    private final Map<String, String> environment;

    /**
     * The text of each value that comes from a flag, an environment variable, the configuration file or the database,
     * keyed by setting name. A setting that is not in this map has its default value.
     */
    private final Map<String, String> texts = new HashMap<>();

    public Settings(Map<String, String> flags, Map<String, String> environment, @Nullable Path config) {
        this(flags, environment, config, problem -> {
            throw problem;
        });
    }

    /**
     * Reads the settings from the flags, the environment and the configuration file. An invalid value is passed to
     * {@code problems} and skipped instead of causing an exception. The caller can therefore still use the valid
     * settings, such as the log format, when it reports the error.
     */
    public Settings(
            Map<String, String> flags,
            Map<String, String> environment,
            @Nullable Path config,
            Consumer<UsageException> problems) {
        this(
                GivenSettings.read(flags, environment, config, problems),
                StoredValues.of(StoredSettings.NONE),
                environment);
    }

    private Settings(GivenSettings given, StoredValues stored, Map<String, String> environment) {
        this.given = given;
        this.storedCheck = new StoredSettingsCheck(given, stored);
        this.environment = environment;
        for (Setting<?> setting : Setting.ALL) {
            // For a stored setting, use the value from an environment variable or the configuration file only if it
            // differs from the stored value (or from the default, if no value is stored).
            Optional<Entry> baseline = setting.isStored()
                    ? storedCheck.difference(setting).or(() -> stored.find(setting))
                    : given.configured(setting);
            Stream.concat(baseline.stream(), given.flag(setting).stream())
                    .reduce(Entry::overriddenBy)
                    .ifPresent(entry -> texts.put(setting.name(), entry.text()));
        }
    }

    /**
     * Returns the settings that result from {@code stored} and the defaults alone, without any flags, environment
     * variables or configuration file.
     */
    public static Settings of(StoredSettings stored) {
        return new Settings(GivenSettings.NONE, StoredValues.of(stored), Map.of());
    }

    public Settings with(StoredSettings stored) {
        return new Settings(given, StoredValues.of(stored), environment);
    }

    /**
     * Returns a copy in which the default of {@code setting} is {@code text}. The setting must not be a stored setting.
     */
    public Settings withDefault(Setting<?> setting, String text) {
        return new Settings(
                given.withDefault(Entry.of(setting, text, "the default")), storedCheck.stored(), environment);
    }

    /**
     * Returns a copy with {@code --override} in effect. That option allows a flag to give less protection than the
     * stored value, for example a shorter grace period.
     */
    public Settings withOverride() {
        return new Settings(given.withOverride(), storedCheck.stored(), environment);
    }

    /**
     * Returns a copy of these settings in which command-line flags cannot override the settings stored in the database.
     * A flag that differs from a stored setting is then an error, just as a differing environment variable is.
     *
     * <p>Normally a flag overrides a stored setting for one run. The {@code serve} command starts many runs, and uses
     * this method so that its flags do not override the stored settings in all of them.
     */
    public Settings withFlagsAsVariables() {
        return new Settings(given.withFlagsAsVariables(), storedCheck.stored(), environment);
    }

    StoredSettingsCheck storedCheck() {
        return storedCheck;
    }

    /**
     * Returns an error message for each stored setting that this release does not recognise or cannot parse, by setting
     * name.
     */
    public Map<String, String> unusableStoredSettings() {
        return storedCheck.stored().problems();
    }

    /**
     * Returns whether the command line overrides the settings stored in the database. The result is true if
     * {@code --override} was given. It is also true if a flag such as {@code --grace} gives a value for one of those
     * settings.
     */
    public boolean overridesStoredSettings() {
        return given.override()
                || Setting.STORED.stream()
                        .anyMatch(setting -> given.flag(setting).isPresent());
    }

    /** Returns whether the value of {@code setting} was set explicitly, rather than taken from the default. */
    private boolean hasExplicitValue(Setting<?> setting) {
        return texts.containsKey(setting.name());
    }

    /**
     * Returns the namespaces and organizations to include and to exclude, taking every source of settings into account.
     */
    public Scope scope() {
        return scope(this::find);
    }

    /**
     * Returns the namespaces and organizations that a command such as {@code restore} applies to. Only command-line
     * flags can exclude a namespace or an organization here.
     *
     * <p>Exclusions from the environment, the configuration file and the database are ignored. Their purpose is to
     * protect jobs from deletion, not to hide jobs from the operator.
     */
    public Scope scopeWithoutConfiguredExclusions() {
        return scope(setting ->
                setting.isExclusion() ? given.flag(setting).map(Entry::text).map(setting::parse) : find(setting));
    }

    static Scope scope(Function<Setting<List<String>>, Optional<List<String>>> source) {
        return new Scope(
                source.apply(Setting.NAMESPACE).orElse(List.of()),
                source.apply(Setting.ORGANIZATION).orElse(List.of()),
                source.apply(Setting.EXCLUDE_NAMESPACE).orElse(List.of()),
                source.apply(Setting.EXCLUDE_ORGANIZATION).orElse(List.of()));
    }

    public <T> Optional<T> find(Setting<T> setting) {
        String text = texts.getOrDefault(setting.name(), setting.defaultValue());
        return text.isEmpty() ? Optional.empty() : Optional.of(setting.parse(text));
    }

    /** Returns the effective value of {@code setting}, which must be a setting that has a default. */
    public <T> T get(Setting<T> setting) {
        return find(setting).orElseThrow();
    }

    /**
     * Returns whether the flag {@code --namespace} or {@code --organization} was given. A sweep with either flag counts
     * as a manual run, and any other sweep counts as a scheduled run.
     */
    public boolean isManual() {
        return given.flag(Setting.NAMESPACE).isPresent()
                || given.flag(Setting.ORGANIZATION).isPresent();
    }

    /**
     * Returns the settings that differ from their defaults, by name, in a form that is safe to store and display.
     * Secret values are masked and long values are shortened.
     */
    private Map<String, String> changed() {
        Map<String, String> changed = new TreeMap<>();
        for (Setting<?> setting : Setting.ALL) {
            String text = texts.getOrDefault(setting.name(), setting.defaultValue());
            if (!text.equals(setting.defaultValue())) {
                changed.put(setting.name(), setting.isSecret() ? "(set)" : RunOrigin.shortened(text));
            }
        }

        return changed;
    }

    public RunSettings runSettings(Use use) {
        String mode = get(Setting.WEBHOOKS);
        Predicate<Setting<?>> applies = setting -> use != Use.DELIVER || setting.topic() == Setting.Topic.WEBHOOKS;
        Optional<String> refusal = storedCheck.refusal(
                applies.and(setting -> !setting.equals(Setting.WEBHOOK_ALLOW) || mode.equals("on")), applies);
        Optional<TaskApi> handover = Optional.empty();
        if (refusal.isEmpty() && use != Use.PREVIEW && mode.equals("agentset")) {
            try {
                handover = Optional.of(taskApi());
            } catch (UsageException badKey) {
                refusal = Optional.of(String.valueOf(badKey.getMessage()));
            }
        }
        return new RunSettings(
                get(Setting.MAX_DURATION),
                get(Setting.RECOVERY_BUDGET),
                history(),
                sweep(),
                webhooks(handover),
                new RunOrigin(changed(), !isManual()),
                storedCheck.stored().rows(),
                scope(setting -> storedCheck.stored().find(setting).map(entry -> setting.parse(entry.text()))),
                refusal);
    }

    public Retention history() {
        return new Retention(get(Setting.HISTORY), hasExplicitValue(Setting.HISTORY));
    }

    public boolean webhooksAreOff() {
        return get(Setting.WEBHOOKS).equals("off");
    }

    public boolean logsJson() {
        return get(Setting.LOG_FORMAT).equals("json");
    }

    public MetricsPublisher publisher(Supplier<ConnectionSettings> database) {
        return new MetricsPublisher(find(Setting.METRICS_FILE), find(Setting.PUSHGATEWAY), database);
    }

    public Grace grace() {
        Duration all = get(Setting.GRACE);
        return new Grace(
                all,
                find(Setting.GRACE_FAILED).orElse(all),
                find(Setting.GRACE_CANCELLED).orElse(all),
                find(Setting.GRACE_EMPTY));
    }

    public SweepSettings sweep() {
        return new SweepSettings(
                new Selection(grace(), scope()),
                get(Setting.MAX_JOBS),
                get(Setting.BATCH_SIZE).intValue(),
                get(Setting.WORKERS).intValue(),
                find(Setting.MAX_RATE),
                find(Setting.MAX_REPLICA_LAG),
                get(Setting.UNDO_WINDOW),
                get(Setting.MAX_MISSING_DOCUMENTS),
                get(Setting.FULL_SCAN_EVERY));
    }

    /**
     * Returns the URL and key of the Trigger.dev API, through which this process asks Agentset to send webhooks. They
     * are read from {@code TRIGGER_API_URL} and {@code TRIGGER_SECRET_KEY}, the environment variables that Agentset
     * also uses. Error messages never quote the value of either variable.
     */
    private TaskApi taskApi() {
        String key = PastedText.variable(environment, "TRIGGER_SECRET_KEY");
        String address = PastedText.variable(environment, "TRIGGER_API_URL");
        HttpUrl url = HttpUrl.parse(address.isEmpty() ? TaskApi.DEFAULT_URL : address);
        if (key.isEmpty()) {
            throw new UsageException(
                    "`webhooks: agentset` needs the variable TRIGGER_SECRET_KEY; set it to the key that Agentset uses");
        } else if (!key.matches("\\p{Graph}+")) {
            throw new UsageException("bad TRIGGER_SECRET_KEY: it contains a space or a non-ASCII character");
        } else if (key.startsWith("tr_dev_")) {
            throw new UsageException("bad TRIGGER_SECRET_KEY: it is a development key, whose tasks run only in a local"
                    + " `trigger dev` session and expire after ten minutes, so the webhooks would be lost;"
                    + " use a production key");
        } else if (url == null) {
            throw new UsageException("bad TRIGGER_API_URL: expected an http or https URL");
        }
        return new TaskApi(url, key, get(Setting.HANDOVER_RATE));
    }

    private WebhookSettings webhooks(Optional<TaskApi> handover) {
        return new WebhookSettings(
                !webhooksAreOff(),
                handover,
                get(Setting.WEBHOOK_TIMEOUT),
                get(Setting.WEBHOOK_MAX_ATTEMPTS).intValue(),
                get(Setting.WEBHOOK_BACKOFF),
                get(Setting.WEBHOOK_LINGER),
                find(Setting.WEBHOOK_ALLOW).orElse(new AddressPolicy(List.of())));
    }
}
