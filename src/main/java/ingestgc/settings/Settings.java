package ingestgc.settings;

import ingestgc.rule.Grace;
import ingestgc.rule.Selection;
import ingestgc.run.Publisher;
import ingestgc.run.RunSettings;
import ingestgc.sweep.SweepSettings;
import ingestgc.webhook.AddressPolicy;
import ingestgc.webhook.WebhookSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The values of the settings: flags over variables over the file over the defaults. All of them are checked. */
public final class Settings {
    static final String PREFIX = "INGEST_GC_";

    private static final String CONFIG = PREFIX + "CONFIG";
    /** What Kubernetes puts in every pod's environment when a Service is named ingest-gc or ingest-gc-something. */
    private static final String SERVICE_LINK = ".*_(SERVICE_(HOST|PORT.*)|PORT(_\\d+_.*)?)";

    private final Map<String, String> texts = new HashMap<>();

    public Settings(Map<String, String> flags, Map<String, String> environment, @Nullable Path config) {
        Optional.ofNullable(config)
                .or(() -> Optional.ofNullable(environment.get(CONFIG)).map(path -> Path.of(unquote(path))))
                .ifPresent(file ->
                        ConfigFile.read(file).forEach(entry -> put(entry.setting(), entry.text(), entry.place())));
        new TreeMap<>(environment).forEach((variable, text) -> {
            if (variable.startsWith(PREFIX) && !variable.equals(CONFIG) && !variable.matches(SERVICE_LINK)) {
                put(named(variable), unquote(text), variable);
            }
        });
        for (Setting<?> setting : Setting.ALL) {
            String text = flags.get(setting.name());
            if (text != null) {
                put(setting, text, setting.flag());
            }
        }
    }

    /** {@code docker --env-file} keeps the quotes that a shell would take off. */
    static String unquote(String text) {
        return text.strip().replaceFirst("(?s)^([\"'])(.*)\\1$", "$2");
    }

    private static Setting<?> named(String variable) {
        return Setting.ALL.stream()
                .filter(setting -> setting.variable().equals(variable))
                .findFirst()
                .orElseThrow(() -> BadUsage.unknown(
                        "unknown setting " + variable,
                        variable,
                        Setting.ALL.stream().map(Setting::variable).toList()));
    }

    private void put(Setting<?> setting, String given, String place) {
        String text = given.strip();
        try {
            if (text.isEmpty()) {
                throw new IllegalArgumentException("the value is empty");
            }
            Object unused = setting.parser().apply(text);
        } catch (IllegalArgumentException e) {
            // A URL can hold a password.
            String value = text.isEmpty() || setting.label().equals("URL") ? "" : " \"" + text + "\"";
            throw new BadUsage("bad " + setting.name() + value + " (" + place + "): " + e.getMessage());
        }
        texts.put(setting.name(), text);
    }

    public <T> Optional<T> find(Setting<T> setting) {
        String text = texts.getOrDefault(setting.name(), setting.fallback());
        return text.isEmpty() ? Optional.empty() : Optional.of(setting.parser().apply(text));
    }

    /** For a setting that has a default. */
    public <T> T get(Setting<T> setting) {
        return find(setting).orElseThrow();
    }

    public RunSettings run() {
        return new RunSettings(
                get(Setting.MAX_DURATION), get(Setting.RECOVERY_BUDGET), get(Setting.HISTORY), sweep(), webhooks());
    }

    public Publisher publisher() {
        return new Publisher(find(Setting.METRICS_FILE), find(Setting.PUSHGATEWAY));
    }

    private SweepSettings sweep() {
        Duration grace = get(Setting.GRACE);
        Selection selection = new Selection(
                new Grace(
                        grace,
                        find(Setting.GRACE_FAILED).orElse(grace),
                        find(Setting.GRACE_CANCELLED).orElse(grace)),
                find(Setting.NAMESPACE).orElse(List.of()),
                find(Setting.ORGANIZATION).orElse(List.of()),
                find(Setting.EXCLUDE_NAMESPACE).orElse(List.of()),
                find(Setting.EXCLUDE_ORGANIZATION).orElse(List.of()));
        return new SweepSettings(
                selection,
                get(Setting.MAX_JOBS),
                get(Setting.BATCH_SIZE).intValue(),
                get(Setting.WORKERS).intValue(),
                find(Setting.MAX_RATE),
                find(Setting.MAX_REPLICA_LAG));
    }

    private WebhookSettings webhooks() {
        return new WebhookSettings(
                get(Setting.WEBHOOK_TIMEOUT),
                get(Setting.WEBHOOK_MAX_ATTEMPTS).intValue(),
                get(Setting.WEBHOOK_BACKOFF),
                get(Setting.WEBHOOK_LINGER),
                find(Setting.WEBHOOK_ALLOW).orElse(new AddressPolicy(List.of())));
    }
}
