package ingestgc.settings;

import ingestgc.db.Labelled;
import ingestgc.run.StoredSettings;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The current state of a stored setting, as displayed by {@code ingest-gc settings}.
 *
 * @param value the stored value or else the default, or null if the setting has neither
 * @param differing the conflicting value from an environment variable or the configuration file, if any
 * @param problem the reason why this release cannot use the stored value, if any
 */
public record SettingState(
        String name, @Nullable String value, Source source, Optional<Differing> differing, Optional<String> problem) {
    public enum Source implements Labelled {
        DEFAULT,
        STORED,
        /**
         * The setting's value was stored automatically by an earlier release of ingest-gc, and may not be intended. An
         * operator can confirm the value with {@code ingest-gc settings set}.
         */
        UNCONFIRMED
    }

    public record Differing(String place, String value) {}

    /**
     * Returns the state of every setting that can be stored, followed by the stored settings that this release does not
     * recognise.
     */
    public static List<SettingState> all(Settings given, StoredSettings stored) {
        StoredSettingsCheck check = given.with(stored).storedCheck();
        return names(stored)
                .map(name -> new SettingState(
                        name,
                        value(name, stored),
                        source(name, stored),
                        StoredValues.known(name)
                                .flatMap(check::difference)
                                .map(entry -> new Differing(entry.place(), entry.text())),
                        Optional.ofNullable(check.stored().problems().get(name))))
                .toList();
    }

    static Stream<String> names(StoredSettings stored) {
        return Stream.concat(Setting.STORED.stream().map(Setting::name), stored.values().keySet().stream())
                .distinct();
    }

    static @Nullable String value(String name, StoredSettings stored) {
        return Optional.ofNullable(stored.values().get(name))
                .or(() -> StoredValues.known(name).map(Setting::defaultValue).filter(text -> !text.isEmpty()))
                .orElse(null);
    }

    public static Source source(String name, StoredSettings stored) {
        if (stored.unconfirmed().contains(name)) {
            return Source.UNCONFIRMED;
        }
        return stored.values().containsKey(name) ? Source.STORED : Source.DEFAULT;
    }
}
