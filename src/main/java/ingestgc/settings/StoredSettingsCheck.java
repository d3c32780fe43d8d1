package ingestgc.settings;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Checks a process's flags, environment variables and configuration file against the settings stored in the database.
 * The process may delete data or send webhooks only if the check passes.
 *
 * <p>The check fails in any of these cases:
 *
 * <ul>
 *   <li>A stored setting has an unknown name or an invalid value.
 *   <li>An earlier release stored a value automatically, and no operator has confirmed it.
 *   <li>An environment variable or the configuration file conflicts with a stored setting.
 *   <li>A flag gives less protection than the stored value, as a shorter grace period does, and {@code --override} was
 *       not given.
 * </ul>
 */
record StoredSettingsCheck(GivenSettings given, StoredValues stored) {
    /**
     * The maximum number of characters of a setting's value that an error message quotes. A longer value is replaced by
     * a placeholder instead of being truncated.
     */
    private static final int MAX_PRINTED_LENGTH = 2_000;

    /**
     * Returns the value that an environment variable or the configuration file gives for {@code setting}, if that value
     * differs from the stored value. If no value is stored, the default is compared instead.
     */
    Optional<Entry> difference(Setting<?> setting) {
        return given.configured(setting)
                .filter(entry -> !setting.areEquivalent(entry.text(), stored.textOrDefault(setting)));
    }

    /**
     * Returns an error message if the command must not run with its settings, or empty if it may run. Two of the checks
     * apply only to the settings that the caller selects.
     *
     * @param needsConfirmation selects the settings whose stored values must be confirmed by an operator. Only values
     *     that an earlier release stored automatically can be unconfirmed.
     * @param mayNotWeaken selects the settings that a flag must not make less safe. For example, a flag must not
     *     shorten the stored grace period without {@code --override}.
     */
    Optional<String> refusal(Predicate<Setting<?>> needsConfirmation, Predicate<Setting<?>> mayNotWeaken) {
        return sentences(stored.problems().values().stream())
                .or(() -> sentences(Setting.STORED.stream()
                        .flatMap(setting -> difference(setting).stream())
                        .map(this::explain)))
                .or(() -> sentences(Setting.STORED.stream()
                        .filter(needsConfirmation)
                        .flatMap(setting -> unconfirmed(setting).stream())))
                .or(() -> sentences(
                        Setting.STORED.stream().filter(mayNotWeaken).flatMap(setting -> weakening(setting).stream())));
    }

    private static Optional<String> sentences(Stream<String> problems) {
        return Optional.of(problems.collect(joining(". Also, "))).filter(text -> !text.isEmpty());
    }

    /**
     * Returns an error message for a setting that has two conflicting values. The message shows both values and says
     * how to resolve the conflict.
     *
     * @param entry the value from an environment variable or the configuration file. It must match the value stored in
     *     the database, or the default if the database has none.
     */
    private String explain(Entry entry) {
        Setting<?> setting = entry.setting();
        String value = stored.textOrDefault(setting);
        String contrast = stored.find(setting).isPresent()
                ? "the stored " + setting.name() + " is " + printed(value)
                : setting.name() + " is " + (value.isEmpty() ? "none" : value) + " (the default)";
        return contrast + ", but " + entry.place() + " gives " + printed(entry.text()) + ". " + advice(entry);
    }

    private String advice(Entry entry) {
        Setting<?> setting = entry.setting();
        String remove = "remove " + entry.place();
        if (setting.isExclusion()) {
            List<String> missing = setting.itemsNotIn(entry.text(), stored.textOrDefault(setting));
            return missing.isEmpty()
                    ? "The stored list already contains all of those ids, so " + remove
                    : "Add the missing ids with " + setCommand(new Entry(setting, String.join(",", missing), ""))
                            + ", and then " + remove;
        } else if (setting.equals(Setting.WEBHOOKS)
                && Setting.WEBHOOKS.parse(entry.text()).equals("off")) {
            return "On a copy of production, run `ingest-gc settings set webhooks=off` and keep " + entry.place()
                    + ". On production, " + remove + ", because storing off would lose every later event";
        }
        return "To use that value in every run, store it with " + setCommand(entry) + ". Otherwise, " + remove;
    }

    /**
     * Returns an error message if an earlier release of ingest-gc stored the value of {@code setting} automatically and
     * no operator has confirmed it. Returns empty if a flag, an environment variable or the configuration file supplies
     * the value instead.
     */
    private Optional<String> unconfirmed(Setting<?> setting) {
        return stored.find(setting)
                .filter(entry -> stored.rows().unconfirmed().contains(setting.name()))
                .filter(entry -> given.configured(setting).isEmpty() && !given.isReplacedByFlag(setting))
                .map(entry -> "an earlier release remembered " + setting.name() + "=" + printed(entry.text())
                        + " from a sweep, and this command was not given that value."
                        + " If the value is right, confirm it with "
                        + setCommand(entry) + ". If not, `ingest-gc settings unset " + setting.name()
                        + "` returns to the default");
    }

    private <T> Optional<String> weakening(Setting<T> setting) {
        Setting.Storage<T> storage = setting.storage().orElseThrow();
        return given.flag(setting)
                .filter(flag -> !given.override())
                .flatMap(flag -> stored.find(setting)
                        .or(() -> storage.fallback().flatMap(stored::find))
                        .filter(kept -> storage.weakens().test(setting.parse(flag.text()), setting.parse(kept.text())))
                        .map(kept -> "the stored " + kept.setting().name() + " is " + printed(kept.text()) + ", which "
                                + flag.place() + " " + printed(flag.text())
                                + " would weaken. To use the flag's value for one run, add --override"));
    }

    private static String printed(String value) {
        return value.length() <= MAX_PRINTED_LENGTH
                ? value
                : "a list that is too long to print (see `ingest-gc settings`)";
    }

    private static String setCommand(Entry entry) {
        return "`ingest-gc settings set "
                + (entry.text().length() <= MAX_PRINTED_LENGTH
                        ? entry.assignment()
                        : entry.setting().name() + "=LIST") + "`";
    }
}
