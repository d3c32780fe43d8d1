package ingestgc.settings;

import ingestgc.input.UsageException;
import ingestgc.run.RunOrigin;
import ingestgc.run.StoredSettings;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The settings stored in the database, divided into those that this release can use and those that it cannot. A setting
 * is unusable if its name is unknown to this release or its value cannot be parsed.
 *
 * @param rows the settings exactly as they are stored
 * @param usable the usable settings, by name
 * @param problems an error message for each unusable setting, by name. The message says how to correct the problem.
 */
record StoredValues(StoredSettings rows, Map<String, Entry> usable, Map<String, String> problems) {
    static StoredValues of(StoredSettings rows) {
        StoredValues values = new StoredValues(rows, new HashMap<>(), new TreeMap<>());
        rows.values().forEach(values::add);
        return values;
    }

    /**
     * Returns the definition of the stored setting with exactly this name, or empty if this release has no such
     * setting.
     */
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

    /** Returns the stored value of {@code setting}, or empty if no value is stored or the stored value is invalid. */
    Optional<Entry> find(Setting<?> setting) {
        return Optional.ofNullable(usable.get(setting.name()));
    }

    /**
     * Returns the stored value of {@code setting} if it is valid, and otherwise the default. Returns an empty string if
     * there is neither.
     */
    String textOrDefault(Setting<?> setting) {
        return find(setting).map(Entry::text).orElse(setting.defaultValue());
    }
}
