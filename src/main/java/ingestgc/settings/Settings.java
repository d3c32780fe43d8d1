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
 * The values that a command uses: flags over variables over the file over the stored settings over the defaults. All of
 * them are valid.
 */
public final class Settings {
    /** What a command does with its {@link RunSettings}, which decides what can refuse them. */
    public enum Use {
        /** It says what a sweep would do, and so needs no key. */
        PREVIEW,
        DELIVER,
        SWEEP
    }

    private final GivenSettings given;
    private final StoredSettingsCheck storedCheck;
    private final Map<String, String> environment;

    /** The text of each setting that does not simply have its default. */
    private final Map<String, String> texts = new HashMap<>();

    public Settings(Map<String, String> flags, Map<String, String> environment, @Nullable Path config) {
        this(flags, environment, config, problem -> {
            throw problem;
        });
    }

    /** Hands over each problem, and goes on without that value. The valid ones still say how to report a refusal. */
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
            // A variable that only repeats the stored value has no effect.
            Optional<Entry> baseline = setting.isStored()
                    ? storedCheck.difference(setting).or(() -> stored.find(setting))
                    : given.configured(setting);
            Stream.concat(baseline.stream(), given.flag(setting).stream())
                    .reduce(Entry::overriddenBy)
                    .ifPresent(entry -> texts.put(setting.name(), entry.text()));
        }
    }

    /** Returns the settings of a process that has no flags, variables or file. */
    public static Settings of(StoredSettings stored) {
        return new Settings(GivenSettings.NONE, StoredValues.of(stored), Map.of());
    }

    public Settings with(StoredSettings stored) {
        return new Settings(given, StoredValues.of(stored), environment);
    }

    /** Returns these settings with another default for a setting that is not stored. */
    public Settings withDefault(Setting<?> setting, String text) {
        return new Settings(
                given.withDefault(Entry.of(setting, text, "the default")), storedCheck.stored(), environment);
    }

    /** Returns these settings with {@code --override}, which lets their flags weaken the stored values. */
    public Settings withOverride() {
        return new Settings(given.withOverride(), storedCheck.stored(), environment);
    }

    /** For a process that makes many runs, since a flag is for one. */
    public Settings withFlagsAsVariables() {
        return new Settings(given.withFlagsAsVariables(), storedCheck.stored(), environment);
    }

    StoredSettingsCheck storedCheck() {
        return storedCheck;
    }

    /** Returns what is wrong with each stored setting that this release does not know or cannot parse, by name. */
    public Map<String, String> unusableStoredSettings() {
        return storedCheck.stored().problems();
    }

    /** Returns whether the command has {@code --override}, or a flag for a stored setting. */
    public boolean overridesStoredSettings() {
        return given.override()
                || Setting.STORED.stream()
                        .anyMatch(setting -> given.flag(setting).isPresent());
    }

    /** False if it only has its default. */
    private boolean isGiven(Setting<?> setting) {
        return texts.containsKey(setting.name());
    }

    /** All four lists, from every source. */
    public Scope scope() {
        return scope(this::find);
    }

    /**
     * The same, but with only the exclusions that a flag gives. The schedule's own exclusions must not hide anything
     * from an operator.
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

    /** For a setting that has a default. */
    public <T> T get(Setting<T> setting) {
        return find(setting).orElseThrow();
    }

    /** A sweep that is narrowed by a flag is manual. Any other is the schedule. */
    public boolean isManual() {
        return given.flag(Setting.NAMESPACE).isPresent()
                || given.flag(Setting.ORGANIZATION).isPresent();
    }

    /** Those that differ from their defaults, as they may be stored and shown. */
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
        return new Retention(get(Setting.HISTORY), isGiven(Setting.HISTORY));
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

    /** The variables have the names that Agentset uses. No message quotes either of them. */
    private TaskApi taskApi() {
        String key = PastedText.variable(environment, "TRIGGER_SECRET_KEY");
        String address = PastedText.variable(environment, "TRIGGER_API_URL");
        HttpUrl url = HttpUrl.parse(address.isEmpty() ? TaskApi.DEFAULT_URL : address);
        if (key.isEmpty()) {
            throw new UsageException(
                    "`webhooks: agentset` needs the variable TRIGGER_SECRET_KEY, with the key that Agentset uses");
        } else if (!key.matches("\\p{Graph}+")) {
            throw new UsageException("bad TRIGGER_SECRET_KEY: it has a space, or a character outside ASCII");
        } else if (key.startsWith("tr_dev_")) {
            throw new UsageException(
                    "bad TRIGGER_SECRET_KEY: it is a development key, whose runs go only to somebody's local"
                            + " `trigger dev` and expire after ten minutes, so the webhooks would be lost;"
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
