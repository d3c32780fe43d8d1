package ingestgc.settings;

import com.fasterxml.jackson.annotation.JsonIgnore;
import ingestgc.host.IdKind;
import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.rule.Scope;
import ingestgc.run.RunOrigin;
import ingestgc.run.StoredSettings;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A proposed change to the stored settings that has not been written to the database yet. Every new value has been
 * validated.
 */
public record SettingsChange(StoredSettings before, StoredSettings after) {
    /**
     * The old and new values of one setting. A value is null if the setting has neither a stored value nor a default.
     */
    public record Change(
            String name, @Nullable String from, @Nullable String to) {}

    /**
     * An item, such as an id, that is added to or removed from a list setting.
     *
     * @param name the name of the setting
     * @param change "added" or "removed"
     * @param organization the organization's id without its prefix, if the item identifies an organization
     */
    public record ItemChange(
            String name,
            String change,
            String item,
            @JsonIgnore Optional<String> organization) {}

    /**
     * Validates the arguments of {@code settings set}, and returns a function that applies them to the stored settings.
     * A new value normally replaces the stored value, but the ids given for {@code exclude-namespace} or
     * {@code exclude-organization} are added to the stored list.
     */
    public static Function<StoredSettings, SettingsChange> set(List<String> assignments) {
        Map<String, Entry> values = new HashMap<>();
        for (String assignment : assignments) {
            Entry entry = parse(assignment, "settings set");
            if (values.put(entry.setting().name(), entry) != null) {
                throw new UsageException(entry.setting().name() + " is given twice");
            }
        }
        return before -> {
            StoredValues stored = StoredValues.of(before);
            return replace(
                    stored,
                    values.keySet(),
                    values.values().stream()
                            .map(entry -> withStoredExclusions(entry, stored))
                            .toList());
        };
    }

    private static Entry withStoredExclusions(Entry entry, StoredValues stored) {
        Setting<?> setting = entry.setting();
        return stored.find(setting)
                .filter(old -> setting.isExclusion())
                .map(old -> listOf(setting, setting.itemsNotIn(old.text() + "," + entry.text(), "")))
                .orElse(entry);
    }

    /**
     * Returns a function that applies the arguments of {@code settings unset} to the stored settings.
     *
     * <p>An argument {@code NAME} removes a stored setting, even one that this release does not recognise. An argument
     * {@code NAME=ID,...} removes the given ids from a list of excluded namespaces or organizations.
     */
    public static Function<StoredSettings, SettingsChange> unset(List<String> arguments) {
        return before -> {
            StoredSettings after = before;
            for (String argument : arguments) {
                after = unset(StoredValues.of(after), argument).after();
            }
            return new SettingsChange(before, after);
        };
    }

    private static SettingsChange unset(StoredValues stored, String argument) {
        if (stored.rows().values().containsKey(argument)) {
            return replace(stored, Set.of(argument), List.of());
        }
        Setting<?> setting = stored(argument.split("=", 2)[0]);
        String name = setting.name();
        if (!argument.contains("=")) {
            return replace(stored, Set.of(name), List.of());
        } else if (!setting.isExclusion()) {
            throw new UsageException(
                    "only an exclusion list can have single items removed; use `ingest-gc settings set`"
                            + " to replace the value of " + name);
        }
        String ids = parse(argument, "settings unset").text();
        List<String> absent = setting.itemsNotIn(ids, stored.textOrDefault(setting));
        if (!absent.isEmpty()) {
            throw new UsageException("the stored " + name + " does not have " + String.join(", ", absent)
                    + "; `ingest-gc settings` shows the list");
        }
        List<String> left = setting.itemsNotIn(stored.textOrDefault(setting), ids);
        return replace(stored, Set.of(name), left.isEmpty() ? List.of() : List.of(listOf(setting, left)));
    }

    /**
     * Returns a function that implements {@code settings apply}. That command replaces all the settings stored in the
     * database. The new values come from the flags, the environment variables and the configuration file. A setting
     * that is not given returns to its default.
     */
    public static Function<StoredSettings, SettingsChange> apply(Settings settings) {
        GivenSettings given = settings.storedCheck().given().withFlagsAsVariables();
        List<Entry> values = Setting.STORED.stream()
                .flatMap(setting -> given.configured(setting).stream())
                .toList();
        String nothingToApply = "no flag, variable or file gives any of the stored settings, so there is nothing to"
                + " apply; `ingest-gc settings unset` returns a setting to its default";
        if (values.isEmpty() && !given.hasFile()) {
            throw new UsageException(nothingToApply);
        }
        return before -> {
            StoredValues stored = StoredValues.of(before);
            // Refuse to drop an unknown setting. After a rollback to this release, the database may contain a setting
            // that was stored by a later release.
            stored.problems().forEach((name, problem) -> {
                if (StoredValues.known(name).isEmpty()) {
                    throw new UsageException(problem);
                }
            });
            if (values.isEmpty() && !before.values().isEmpty()) {
                throw new UsageException(nothingToApply);
            }
            return replace(stored, before.values().keySet(), values);
        };
    }

    private static Entry parse(String assignment, String place) {
        String[] parts = assignment.split("=", 2);
        if (parts.length < 2) {
            throw new UsageException("expected NAME=VALUE, with commas between the items of a list, but got "
                    + RunOrigin.shortened(assignment));
        }
        Setting<?> setting = stored(parts[0]);
        if (parts[1].isBlank()) {
            throw new UsageException("the value of " + setting.name() + " is empty; `ingest-gc settings unset "
                    + setting.name() + "` returns it to its default");
        }
        return Entry.of(setting, PastedText.unquote(parts[1]), place);
    }

    private static Entry listOf(Setting<?> setting, List<String> items) {
        return new Entry(setting, String.join(",", items), "");
    }

    private static Setting<?> stored(String name) {
        Setting<?> setting = Setting.named(name)
                .orElseThrow(() -> UsageException.unknown(
                        "unknown setting " + RunOrigin.shortened(name),
                        name,
                        Setting.STORED.stream().map(Setting::name).toList()));
        if (!setting.isStored()) {
            throw new UsageException(setting.name() + " is not stored in the database: set it for each process"
                    + " with the variable " + setting.variable());
        }
        return setting;
    }

    /**
     * Returns the change that removes the settings named in {@code dropped} and then stores the entries in
     * {@code added}. If a new value means the same as the stored value, as {@code 720h} and {@code 30d} do, the stored
     * text is kept.
     */
    private static SettingsChange replace(StoredValues stored, Set<String> dropped, Collection<Entry> added) {
        StoredSettings before = stored.rows();
        Map<String, String> values = new TreeMap<>(before.values());
        values.keySet().removeAll(dropped);
        for (Entry entry : added) {
            Setting<?> setting = entry.setting();
            String old = stored.find(setting).map(Entry::text).orElse("");
            values.put(
                    setting.name(), setting.areEquivalent(old, entry.text()) ? old : setting.asOneWord(entry.text()));
        }
        Set<String> unconfirmed = new HashSet<>(before.unconfirmed());
        unconfirmed.removeAll(dropped);
        return new SettingsChange(before, new StoredSettings(values, unconfirmed, ""));
    }

    /**
     * Returns whether this change affects what the database stores for {@code setting}. Each of these counts:
     *
     * <ul>
     *   <li>Adding, replacing or removing a value, even if the value equals the default.
     *   <li>Approving an existing value. Earlier releases of ingest-gc stored some values automatically, and an
     *       operator approves such a value by setting it again.
     * </ul>
     */
    public boolean changes(Setting<?> setting) {
        return changes(setting.name());
    }

    private boolean changes(String name) {
        return !Objects.equals(before.values().get(name), after.values().get(name))
                || before.unconfirmed().contains(name) != after.unconfirmed().contains(name);
    }

    public List<Change> list() {
        return SettingState.names(before)
                .filter(this::changes)
                .map(name -> new Change(name, SettingState.value(name, before), SettingState.value(name, after)))
                .toList();
    }

    /** Returns every item that this change adds to or removes from a list setting. */
    public Stream<ItemChange> items() {
        StoredValues from = StoredValues.of(before);
        StoredValues to = StoredValues.of(after);
        return Setting.STORED.stream()
                .filter(Setting::isList)
                .flatMap(setting ->
                        Stream.concat(onlyIn(from, to, setting, "removed"), onlyIn(to, from, setting, "added")));
    }

    private static Stream<ItemChange> onlyIn(StoredValues one, StoredValues other, Setting<?> setting, String change) {
        Optional<IdKind> organizations = setting.syntax().idKind().filter(IdKind.ORGANIZATION::equals);
        return setting.itemsNotIn(one.textOrDefault(setting), other.textOrDefault(setting)).stream()
                .map(item -> new ItemChange(
                        setting.name(), change, item, organizations.map(kind -> kind.withoutPrefix(item))));
    }

    /**
     * Returns the namespace and organization ids in the list settings that this change modifies. For example, if the
     * change adds an id to {@code exclude-namespace}, the result contains that whole new list. An unchanged list and a
     * cleared list are both empty in the result.
     */
    public Scope changedLists() {
        Settings next = Settings.of(after);
        return Settings.scope(setting -> next.find(setting).filter(ids -> changes(setting)));
    }
}
