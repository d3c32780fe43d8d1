package ingestgc.settings;

import ingestgc.input.UsageException;
import ingestgc.run.RunOrigin;
import ingestgc.run.StoredSettings;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The stored settings, divided into those that this release can use and those that it cannot. An unusable setting has a
 * name that only a later release knows, or a value that does not parse.
 *
 * @param rows the settings as they are stored
 * @param usable the usable settings, by name
 * @param problems for the name of each unusable setting, what is wrong with it and how to correct that
 */
record StoredValues(StoredSettings rows, Map<String, Entry> usable, Map<String, String> problems) {
    static StoredValues of(StoredSettings rows) {
        StoredValues values = new StoredValues(rows, new HashMap<>(), new TreeMap<>());
        rows.values().forEach(values::add);
        return values;
    }

    /** Returns the stored setting that has exactly this name, if this release knows it. */
    static Optional<Setting<?>> known(String name) {
        return Setting.STORED.stream()
                .filter(setting -> setting.name().equals(name))
                .findFirst();
    }

    private void add(String name, String text) {
        Optional<Setting<?>> setting = known(name);
        if (setting.isEmpty()) {
            problems.put(
                    name,
                    "this release does not know the stored setting " + RunOrigin.shortened(name)
                            + ", which may protect jobs: use the release that stored it,"
                            + " or remove it with `ingest-gc settings unset`");
            return;
        }
        try {
            usable.put(name, Entry.of(setting.get(), text, "stored in the database"));
        } catch (UsageException e) {
            problems.put(name, e.getMessage() + "; replace it with `ingest-gc settings set`");
        }
    }

    /** Returns the stored value of a setting, unless it has none or that value is unusable. */
    Optional<Entry> find(Setting<?> setting) {
        return Optional.ofNullable(usable.get(setting.name()));
    }

    /** Returns the usable stored value of a setting, or else its default. The text is empty if there is neither. */
    String textOrDefault(Setting<?> setting) {
        return find(setting).map(Entry::text).orElse(setting.defaultValue());
    }
}
