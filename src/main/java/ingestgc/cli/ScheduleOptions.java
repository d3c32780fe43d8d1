package ingestgc.cli;

import ingestgc.input.UsageException;
import ingestgc.run.RunOrigin;
import ingestgc.run.ScheduleSettings;
import ingestgc.schema.SchemaState;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;

/** The two options that say what a command does about the {@link ScheduleSettings} that it was not given. */
final class ScheduleOptions {
    @Option(names = "--as-scheduled", description = "Use the schedule's value of each setting that is not given.")
    private boolean asScheduled;

    @Option(names = "--accept-defaults", description = "Use the default of each setting that is not given.")
    private boolean acceptDefaults;

    /** The topics of the settings that the command uses. */
    private final List<Topic> topics;

    ScheduleOptions(List<Topic> topics) {
        this.topics = topics;
    }

    void addTo(CommandSpec spec) {
        if (!topics.isEmpty()) {
            spec.addMixin("schedule", CommandSpec.forAnnotatedObject(this));
        }
    }

    void validate() {
        if (asScheduled && acceptDefaults) {
            throw new UsageException("give either --as-scheduled or --accept-defaults");
        }
    }

    /** The remembered values that the command is to use. One that writes uses none unless it is told to. */
    Map<String, String> valuesToUse(Invocation call) {
        if (acceptDefaults || (call.writes() && !asScheduled)) {
            return Map.of();
        }
        Map<String, String> values = ScheduleSettings.read(call.db(), SchemaState.read(call.db()));
        values.keySet().retainAll(call.settings().omitted(topics));
        return values;
    }

    /** It is given the values that the command took from the schedule, which it then no longer lacks. */
    RunOrigin origin(Settings given, Map<String, String> used, boolean scheduled) {
        Set<String> omitted = new HashSet<>(given.with(used).omitted(topics));
        omitted.removeAll(used.keySet());
        Map<String, String> toRemember = given.toRemember();
        if (acceptDefaults) {
            omitted.forEach(name -> toRemember.put(name, ""));
            omitted.clear();
        }
        return new RunOrigin(given.with(used).changed(), scheduled, omitted, scheduled ? toRemember : Map.of());
    }
}
