package ingestgc.settings;

import static java.util.stream.Collectors.toSet;

import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.rule.Scope;
import ingestgc.run.RunOrigin;
import ingestgc.run.ScheduleSettings;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A change of the schedule's settings that has not been stored yet. All of its values are valid. */
public record SettingsChange(ScheduleSettings before, ScheduleSettings after) {
    /** One setting's old and new value, each of which is null if there is none, not even a default. */
    public record Change(
            String name, @Nullable String from, @Nullable String to) {}

    /** From arguments of the form NAME=VALUE. They are checked at once, and the function makes the change. */
    public static Function<ScheduleSettings, SettingsChange> set(List<String> assignments) {
        Map<String, Entry> values = new HashMap<>();
        for (String assignment : assignments) {
            String[] parts = assignment.split("=", 2);
            if (parts.length < 2) {
                throw new UsageException("expected NAME=VALUE, with commas between the items of a list, but got "
                        + RunOrigin.shortened(assignment));
            }
            Setting<?> setting = stored(parts[0]);
            if (parts[1].isBlank()) {
                throw new UsageException("the value of " + setting.name() + " is empty; `ingest-gc settings unset "
                        + setting.name() + "` returns it to its default");
            } else if (values.put(setting.name(), Entry.of(setting, PastedText.unquote(parts[1]), "settings set"))
                    != null) {
                throw new UsageException(setting.name() + " is given twice");
            }
        }
        return before -> replace(before, values.keySet(), values.values());
    }

    public static Function<ScheduleSettings, SettingsChange> unset(List<String> names) {
        Set<String> known = names.stream().map(name -> stored(name).name()).collect(toSet());
        return before -> replace(before, known, List.of());
    }

    /** Replaces the whole set with what the flags, the variables and the file give. */
    public static Function<ScheduleSettings, SettingsChange> apply(Settings settings) {
        GivenSettings given = settings.schedule().given().withFlagsAsVariables();
        List<Entry> values = Setting.STORED.stream()
                .flatMap(setting -> given.configured(setting).stream())
                .toList();
        if (values.isEmpty()) {
            throw new UsageException(
                    "no flag, variable or file gives any of the schedule's settings, so there is nothing to"
                            + " apply; `ingest-gc settings unset` returns a setting to its default");
        }
        return before -> replace(before, before.values().keySet(), values);
    }

    private static Setting<?> stored(String name) {
        Setting<?> setting = Setting.named(name)
                .orElseThrow(() -> UsageException.unknown(
                        "unknown setting " + RunOrigin.shortened(name),
                        name,
                        Setting.STORED.stream().map(Setting::name).toList()));
        if (!Setting.STORED.contains(setting)) {
            throw new UsageException(setting.name() + " is not stored in the database: give each process the variable "
                    + setting.variable());
        }
        return setting;
    }

    /** A value that means the same as the stored one keeps the stored spelling. */
    private static SettingsChange replace(ScheduleSettings before, Set<String> dropped, Collection<Entry> added) {
        Map<String, String> values = new TreeMap<>(before.values());
        values.keySet().removeAll(dropped);
        for (Entry entry : added) {
            Setting<?> setting = entry.setting();
            String old = before.values().getOrDefault(setting.name(), "");
            values.put(setting.name(), setting.meanTheSame(old, entry.text()) ? old : setting.asOneWord(entry.text()));
        }
        Set<String> unconfirmed = new HashSet<>(before.unconfirmed());
        unconfirmed.removeAll(dropped);
        return new SettingsChange(before, new ScheduleSettings(values, unconfirmed, ""));
    }

    /** Storing a default, or confirming what an earlier release remembered, is a change too. */
    public boolean changes(Setting<?> setting) {
        String name = setting.name();
        return !Objects.equals(before.values().get(name), after.values().get(name))
                || before.unconfirmed().contains(name) != after.unconfirmed().contains(name);
    }

    public List<Change> list() {
        return Setting.STORED.stream()
                .filter(this::changes)
                .map(setting -> new Change(
                        setting.name(), SettingState.value(setting, before), SettingState.value(setting, after)))
                .toList();
    }

    /** The lists that it changes. The others restrict nothing here. */
    public Scope changedLists() {
        Settings next = Settings.of(after);
        return Settings.scope(setting -> next.find(setting).filter(ids -> changes(setting)));
    }
}
