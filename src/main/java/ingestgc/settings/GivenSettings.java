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
 * The settings that this process was given by flags, environment variables and the configuration file. Both maps are
 * keyed by setting name and contain only valid values.
 *
 * @param configured the values from environment variables and the file. A variable takes precedence over the file.
 * @param hasFile whether a configuration file was specified, even if the file contains no setting
 * @param override whether the command has the flag {@code --override}
 */
record GivenSettings(Map<String, Entry> configured, Map<String, Entry> flags, boolean hasFile, boolean override) {
    static final GivenSettings NONE = new GivenSettings(Map.of(), Map.of(), false, false);

    static final String PREFIX = "INGEST_GC_";

    private static final String CONFIG = PREFIX + "CONFIG";
    /**
     * Matches the environment variables that Kubernetes adds to every pod for a Service named {@code ingest-gc} or
     * {@code ingest-gc-*}. These variables start with {@link #PREFIX} but are not settings, so they are ignored.
     */
    private static final String SERVICE_LINK = ".*_(SERVICE_(HOST|PORT.*)|PORT(_\\d+_.*)?)";

    /**
     * Reads the settings from the flags, the environment variables and the configuration file. Each invalid setting is
     * reported to {@code problems} and skipped.
     */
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

    /**
     * Returns a copy in which {@code entry} is the default value of its setting. A flag, an environment variable or the
     * configuration file still takes precedence over it.
     */
    GivenSettings withDefault(Entry entry) {
        Map<String, Entry> all = new HashMap<>(configured);
        all.putIfAbsent(entry.setting().name(), entry);
        return new GivenSettings(all, flags, hasFile, override);
    }

    Optional<Entry> flag(Setting<?> setting) {
        return Optional.ofNullable(flags.get(setting.name()));
    }

    /**
     * Returns the value that an environment variable or the configuration file gives for {@code setting}. The result is
     * empty if there is no such value, or if a flag replaces it.
     */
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
