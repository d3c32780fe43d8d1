package ingestgc.settings;

import static java.util.stream.Collectors.toSet;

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
import ingestgc.sender.AddressPolicy;
import ingestgc.sender.TaskApi;
import ingestgc.settings.ConfigFile.Entry;
import ingestgc.settings.Setting.Topic;
import ingestgc.sweep.SweepSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import okhttp3.HttpUrl;
import org.jspecify.annotations.Nullable;

/** The values of the settings: flags over variables over the file over the defaults. All of them are checked. */
public final class Settings {
    static final String PREFIX = "INGEST_GC_";

    private static final String CONFIG = PREFIX + "CONFIG";
    /** What Kubernetes puts in every pod's environment when a Service is named ingest-gc or ingest-gc-something. */
    private static final String SERVICE_LINK = ".*_(SERVICE_(HOST|PORT.*)|PORT(_\\d+_.*)?)";

    private final Map<String, String> texts = new HashMap<>();
    /** The texts from the variables and the file alone. */
    private final Map<String, String> configured;

    private final Map<String, String> flags;
    private final Map<String, String> environment;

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
        this.flags = flags;
        this.environment = environment;
        Consumer<Runnable> attempt = step -> {
            try {
                step.run();
            } catch (UsageException e) {
                problems.accept(e);
            }
        };
        attempt.accept(() -> readFile(config).forEach(entry -> attempt.accept(() -> put(entry.get()))));
        new TreeMap<>(environment).forEach((variable, text) -> {
            if (variable.startsWith(PREFIX) && !variable.equals(CONFIG) && !variable.matches(SERVICE_LINK)) {
                attempt.accept(() -> put(new Entry(named(variable), PastedText.unquote(text), variable)));
            }
        });
        this.configured = Map.copyOf(texts);
        for (Setting<?> setting : Setting.ALL) {
            String text = flags.get(setting.name());
            if (text != null) {
                attempt.accept(() -> put(new Entry(setting, text, setting.flag())));
            }
        }
    }

    private Settings(Settings given) {
        this.flags = given.flags;
        this.environment = given.environment;
        this.configured = given.configured;
        texts.putAll(given.texts);
    }

    /** These settings, with the values that the schedule has for some that they omit. */
    public Settings with(Map<String, String> remembered) {
        Settings completed = new Settings(this);
        for (Setting<?> setting : Setting.REMEMBERED) {
            Optional.ofNullable(remembered.get(setting.name()))
                    .ifPresent(text -> completed.put(new Entry(setting, text, "remembered from the schedule")));
        }
        return completed;
    }

    /**
     * The names of the remembered settings in these topics that no source gives. A flag adds to an exclusion, and so does
     * not stand in for the schedule's.
     */
    public Set<String> omitted(List<Topic> topics) {
        return Setting.REMEMBERED.stream()
                .filter(setting -> topics.contains(setting.topic()))
                .filter(setting -> setting.accumulates() ? !configured.containsKey(setting.name()) : !isGiven(setting))
                .filter(setting -> !setting.equals(Setting.WEBHOOK_ALLOW)
                        || get(Setting.WEBHOOKS).equals("on"))
                .map(Setting::name)
                .collect(toSet());
    }

    /** The remembered settings that were taken from a variable or the file. One that equals its default is empty. */
    public Map<String, String> toRemember() {
        Map<String, String> values = new TreeMap<>();
        for (Setting<?> setting : Setting.REMEMBERED) {
            String text = configured.get(setting.name());
            if (text != null && (setting.accumulates() || !flags.containsKey(setting.name()))) {
                values.put(setting.name(), setting.isDefault(text) ? "" : text);
            }
        }
        return values;
    }

    private List<Supplier<Entry>> readFile(@Nullable Path config) {
        Optional<Path> named = Optional.ofNullable(config)
                .or(() -> Optional.ofNullable(environment.get(CONFIG)).map(path -> {
                    PastedText.requireDecoded(path, CONFIG);
                    return Path.of(PastedText.unquote(path));
                }));
        if (named.filter(path -> path.toString().isBlank()).isPresent()) {
            throw new UsageException(
                    (config == null ? CONFIG : "--config") + " is empty: name a file, or leave it out");
        }
        return named.map(ConfigFile::read).orElse(List.of());
    }

    private static Setting<?> named(String variable) {
        return Setting.ALL.stream()
                .filter(setting -> setting.variable().equals(variable))
                .findFirst()
                .orElseThrow(() -> UsageException.unknown(
                        "unknown setting " + variable,
                        variable,
                        Setting.ALL.stream().map(Setting::variable).toList()));
    }

    private void put(Entry given) {
        Setting<?> setting = given.setting();
        String text = given.text().strip();
        PastedText.requireDecoded(text, given.place());
        try {
            if (text.isEmpty()) {
                throw new IllegalArgumentException("the value is empty");
            }
            Object unused = setting.parser().apply(text);
        } catch (IllegalArgumentException e) {
            // A URL can hold a password.
            String value = text.isEmpty() || setting.isSecret() ? "" : " \"" + RunOrigin.shortened(text) + "\"";
            throw new UsageException("bad " + setting.name() + value + " (" + given.place() + "): " + e.getMessage());
        }
        texts.merge(
                setting.name(), text, (weaker, stronger) -> setting.accumulates() ? weaker + "," + stronger : stronger);
    }

    /** Whether a flag, a variable or the file has it. */
    public boolean isGiven(Setting<?> setting) {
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
        return scope(setting -> setting.accumulates()
                ? Optional.ofNullable(flags.get(setting.name())).map(setting.parser())
                : find(setting));
    }

    private static Scope scope(Function<Setting<List<String>>, Optional<List<String>>> source) {
        return new Scope(
                source.apply(Setting.NAMESPACE).orElse(List.of()),
                source.apply(Setting.ORGANIZATION).orElse(List.of()),
                source.apply(Setting.EXCLUDE_NAMESPACE).orElse(List.of()),
                source.apply(Setting.EXCLUDE_ORGANIZATION).orElse(List.of()));
    }

    public <T> Optional<T> find(Setting<T> setting) {
        String text = texts.getOrDefault(setting.name(), setting.defaultValue());
        return text.isEmpty() ? Optional.empty() : Optional.of(setting.parser().apply(text));
    }

    /** For a setting that has a default. */
    public <T> T get(Setting<T> setting) {
        return find(setting).orElseThrow();
    }

    /** A sweep that is narrowed by a flag is manual. Any other is the schedule. */
    public boolean isManual() {
        return flags.containsKey(Setting.NAMESPACE.name()) || flags.containsKey(Setting.ORGANIZATION.name());
    }

    /** Those that differ from their defaults, as they may be stored and shown. */
    public Map<String, String> changed() {
        Map<String, String> changed = new TreeMap<>();
        for (Setting<?> setting : Setting.ALL) {
            String text = texts.getOrDefault(setting.name(), setting.defaultValue());
            if (!text.equals(setting.defaultValue())) {
                changed.put(setting.name(), setting.isSecret() ? "(set)" : RunOrigin.shortened(text));
            }
        }

        return changed;
    }

    /** Only a command that sends needs the key for hand-overs. */
    public RunSettings runSettings(RunOrigin origin, boolean sending) {
        return new RunSettings(
                get(Setting.MAX_DURATION),
                get(Setting.RECOVERY_BUDGET),
                new Retention(get(Setting.HISTORY), isGiven(Setting.HISTORY)),
                sweep(),
                webhooks(sending),
                origin);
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

    private SweepSettings sweep() {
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
        String key = PastedText.unquote(environment.getOrDefault("TRIGGER_SECRET_KEY", ""));
        String address = PastedText.unquote(environment.getOrDefault("TRIGGER_API_URL", ""));
        HttpUrl url = HttpUrl.parse(address.isEmpty() ? TaskApi.DEFAULT_URL : address);
        if (key.isEmpty()) {
            throw new UsageException(
                    "`webhooks: agentset` needs the variable TRIGGER_SECRET_KEY, with the key that Agentset uses");
        } else if (!key.matches("\\p{Graph}+")) {
            throw new UsageException("bad TRIGGER_SECRET_KEY: it has a space, or a character outside ASCII");
        } else if (key.startsWith("tr_dev_")) {
            throw new UsageException(
                    "bad TRIGGER_SECRET_KEY: it is a development key, whose runs go only to somebody's local"
                            + " `trigger dev` and expire after ten minutes, so the webhooks would be lost; use a production key");
        } else if (url == null) {
            throw new UsageException("bad TRIGGER_API_URL: expected an http or https URL");
        }
        return new TaskApi(url, key, get(Setting.HANDOVER_RATE));
    }

    private WebhookSettings webhooks(boolean sending) {
        String mode = get(Setting.WEBHOOKS);
        return new WebhookSettings(
                !mode.equals("off"),
                sending && mode.equals("agentset") ? Optional.of(taskApi()) : Optional.empty(),
                get(Setting.WEBHOOK_TIMEOUT),
                get(Setting.WEBHOOK_MAX_ATTEMPTS).intValue(),
                get(Setting.WEBHOOK_BACKOFF),
                get(Setting.WEBHOOK_LINGER),
                find(Setting.WEBHOOK_ALLOW).orElse(new AddressPolicy(List.of())));
    }
}
