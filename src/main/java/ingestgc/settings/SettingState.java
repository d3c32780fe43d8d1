package ingestgc.settings;

import ingestgc.db.Labelled;
import ingestgc.run.ScheduleSettings;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One of the schedule's settings, as {@code ingest-gc settings} shows it.
 *
 * @param value null if there is none, not even a default
 * @param differing what a variable or the file gives in its place
 */
public record SettingState(String name, @Nullable String value, Source source, Optional<Differing> differing) {
    public enum Source implements Labelled {
        DEFAULT,
        STORED,
        /** A sweep of an earlier release remembered it, and {@code settings} has not stored it since. */
        UNCONFIRMED
    }

    public record Differing(String place, String value) {}

    public static List<SettingState> all(Settings given, ScheduleSettings stored) {
        ScheduleCheck check = given.with(stored).schedule();
        return Setting.STORED.stream()
                .map(setting -> new SettingState(
                        setting.name(),
                        value(setting, stored),
                        source(setting.name(), stored),
                        check.difference(setting).map(entry -> new Differing(entry.place(), entry.text()))))
                .toList();
    }

    static @Nullable String value(Setting<?> setting, ScheduleSettings stored) {
        String value = stored.values().getOrDefault(setting.name(), setting.defaultValue());
        return value.isEmpty() ? null : value;
    }

    public static Source source(String name, ScheduleSettings stored) {
        if (stored.unconfirmed().contains(name)) {
            return Source.UNCONFIRMED;
        }
        return stored.values().containsKey(name) ? Source.STORED : Source.DEFAULT;
    }
}
