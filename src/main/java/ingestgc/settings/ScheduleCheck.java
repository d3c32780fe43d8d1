package ingestgc.settings;

import static java.util.stream.Collectors.joining;

import ingestgc.run.RunOrigin;
import ingestgc.run.ScheduleSettings;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Compares what a process was given with the schedule's settings. The rule has no exceptions: a variable or the file
 * may repeat one of them, and a command that deletes or sends is refused if it says anything else.
 */
record ScheduleCheck(GivenSettings given, ScheduleSettings stored) {
    /** What a variable or the file gives, if that does not mean the same as the schedule's value. */
    Optional<Entry> difference(Setting<?> setting) {
        return given.configured(setting).filter(entry -> !setting.meanTheSame(entry.text(), scheduled(setting)));
    }

    /** The stored value, or else the default. It is empty if there is neither. */
    String scheduled(Setting<?> setting) {
        return stored.values().getOrDefault(setting.name(), setting.defaultValue());
    }

    /** Why a command that uses these of the schedule's settings may neither delete nor send. */
    Optional<String> refusal(Predicate<Setting<?>> uses) {
        return differences().or(() -> unconfirmed(uses));
    }

    private Optional<String> differences() {
        List<Entry> differing = Setting.STORED.stream()
                .flatMap(setting -> difference(setting).stream())
                .toList();
        if (differing.isEmpty()) {
            return Optional.empty();
        }
        return Optional.of(differing.stream().map(this::contrast).collect(joining("; "))
                + ". `ingest-gc settings set "
                + differing.stream().map(Entry::assignment).collect(joining(" "))
                + "` would change that for every run. Removing "
                + differing.stream().map(Entry::place).collect(joining(" and "))
                + " would make this command use the schedule's " + (differing.size() == 1 ? "value" : "values"));
    }

    private String contrast(Entry entry) {
        String name = entry.setting().name();
        String value = scheduled(entry.setting());
        return "the schedule's " + name + " is " + (value.isEmpty() ? "none" : RunOrigin.shortened(value))
                + (stored.values().containsKey(name) ? "" : " (the default)")
                + ", but " + entry.place() + " gives " + RunOrigin.shortened(entry.text());
    }

    /** A value that an earlier release remembered counts only for a command that is given it too. */
    private Optional<String> unconfirmed(Predicate<Setting<?>> uses) {
        List<Setting<?>> lacking = Setting.STORED.stream()
                .filter(setting -> stored.unconfirmed().contains(setting.name()) && uses.test(setting))
                .filter(setting -> given.configured(setting).isEmpty() && !given.isReplacedByFlag(setting))
                .toList();
        if (lacking.isEmpty()) {
            return Optional.empty();
        }
        String assignments = lacking.stream()
                .map(setting -> new Entry(setting, scheduled(setting), "").assignment())
                .collect(joining(" "));
        return Optional.of("an earlier release remembered " + assignments
                + " from a sweep, and this command was not given that. If it is the schedule's,"
                + " `ingest-gc settings set "
                + assignments + "` confirms it. If not, `ingest-gc settings unset "
                + lacking.stream().map(Setting::name).collect(joining(" ")) + "` returns to the default");
    }
}
