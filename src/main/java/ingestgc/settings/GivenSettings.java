package ingestgc.settings;

import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The settings that a process was started with, by name. All of them are valid.
 *
 * @param configured those from the variables, or else from the file
 * @param hasFile whether a file was named, even one that gives no setting
 * @param override whether the command has the flag {@code --override}
 */
record GivenSettings(Map<String, Entry> configured, Map<String, Entry> flags, boolean hasFile, boolean override) {
    static final GivenSettings NONE = new GivenSettings(Map.of(), Map.of(), false, false);

    static final String PREFIX = "INGEST_GC_";

    private static final String CONFIG = PREFIX + "CONFIG";
    /** What Kubernetes puts in every pod's environment when a Service is named ingest-gc or ingest-gc-something. */
    private static final String SERVICE_LINK = ".*_(SERVICE_(HOST|PORT.*)|PORT(_\\d+_.*)?)";

    /** Hands over each problem, and goes on without that value. */
    static GivenSettings read(
            Map<String, String> flags,
            Map<String, String> environment,
            @Nullable Path config,
            Consumer<UsageException> problems) {
        GivenSettings given = new GivenSettings(
                new HashMap<>(), new HashMap<>(), config != null || environment.containsKey(CONFIG), false);
        Consumer<Runnable> attempt = step -> {
            try {
                step.run();
            } catch (UsageException e) {
                problems.accept(e);
            }
        };
        attempt.accept(() -> readFile(config, environment)
                .forEach(entry -> attempt.accept(() -> add(given.configured, entry.get()))));
        new TreeMap<>(environment).forEach((variable, text) -> {
            if (variable.startsWith(PREFIX) && !variable.equals(CONFIG) && !variable.matches(SERVICE_LINK)) {
                attempt.accept(() -> add(
                        given.configured, Entry.of(named(variable), PastedText.variable(variable, text), variable)));
            }
        });
        for (Setting<?> setting : Setting.ALL) {
            String text = flags.get(setting.name());
            if (text != null) {
                attempt.accept(() -> add(given.flags, Entry.of(setting, text, setting.flag())));
            }
        }
        return given;
    }

    GivenSettings withFlagsAsVariables() {
        Map<String, Entry> all = new HashMap<>(configured);
        flags.values().forEach(flag -> add(all, flag));
        return new GivenSettings(all, Map.of(), hasFile, override);
    }

    GivenSettings withOverride() {
        return new GivenSettings(configured, flags, hasFile, true);
    }

    /** Returns these settings with the entry added, unless a variable or the file already gives its setting. */
    GivenSettings withDefault(Entry entry) {
        Map<String, Entry> all = new HashMap<>(configured);
        all.putIfAbsent(entry.setting().name(), entry);
        return new GivenSettings(all, flags, hasFile, override);
    }

    Optional<Entry> flag(Setting<?> setting) {
        return Optional.ofNullable(flags.get(setting.name()));
    }

    /** What a variable or the file gives, unless a flag replaces that. */
    Optional<Entry> configured(Setting<?> setting) {
        return Optional.ofNullable(configured.get(setting.name())).filter(entry -> !isReplacedByFlag(setting));
    }

    boolean isReplacedByFlag(Setting<?> setting) {
        return flag(setting).isPresent() && !setting.isExclusion();
    }

    private static void add(Map<String, Entry> entries, Entry stronger) {
        entries.merge(stronger.setting().name(), stronger, Entry::overriddenBy);
    }

    private static List<Supplier<Entry>> readFile(@Nullable Path config, Map<String, String> environment) {
        Optional<Path> named = Optional.ofNullable(config)
                .or(() -> Optional.ofNullable(environment.get(CONFIG)).map(path -> {
                    PastedText.requireDecoded(path, CONFIG);
                    return Path.of(PastedText.variable(CONFIG, path));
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
}
