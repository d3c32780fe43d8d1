package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.input.UsageException;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultWriter;
import ingestgc.run.StoredSettings;
import ingestgc.safety.SafetyChecks;
import ingestgc.schema.Replication;
import ingestgc.settings.Setting;
import ingestgc.settings.SettingState;
import ingestgc.settings.Settings;
import ingestgc.settings.SettingsChange;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code settings} command, which shows or changes the settings that are stored in the database. */
@Command(
        name = "settings",
        description = {
            "Show or change the settings that are stored in the database.",
            "The stored settings decide what is deleted, erased or sent, and apply to every"
                    + " ingest-gc process. Without arguments, this command shows them. A change is only"
                    + " previewed unless --yes is given."
        },
        footer = {
            "  ingest-gc settings",
            "  ingest-gc settings set grace=7d exclude-organization=org_abc123,org_def456",
            "  ingest-gc settings unset grace exclude-organization=org_abc123",
            "  ingest-gc settings apply --config ingest-gc.yaml"
        })
final class SettingsCommand extends DatabaseCommand {
    private enum Action {
        SET,
        UNSET,
        APPLY
    }

    /**
     * The maximum length of a setting's value in a table cell. A longer value, which is normally a list, is printed
     * below the table.
     */
    static final int MAX_CELL_LENGTH = 60;

    private static final ResultTable<SettingState> STATES = ResultTable.<SettingState>named("settings")
            .column("SETTING", SettingState::name)
            .column("VALUE", state -> shown(state.value()))
            .column("SOURCE", SettingState::source)
            .column(
                    "DIFFERS HERE",
                    state -> state.differing()
                            .map(other -> other.place() + " gives " + shown(other.value()))
                            .orElse(""))
            .prose("VALUE", "DIFFERS HERE");

    @Parameters(
            index = "0",
            arity = "0..1",
            paramLabel = "set|unset|apply",
            description = "Choose the change to make. `set` stores the given values, or adds ids to an"
                    + " exclusion list. `unset` resets settings to their defaults, or removes the given ids"
                    + " from an exclusion list. `apply` replaces all stored settings with the values from"
                    + " this command's flags, environment variables and --config file.")
    private @Nullable Action action;

    @Parameters(index = "1..*", paramLabel = "NAME[=VALUE]", description = "The settings to set or unset.")
    private List<String> arguments = List.of();

    @Option(
            names = "--yes",
            description =
                    "Store the change. Without this option, the change is only previewed, and the exit" + " code is 2.")
    private boolean yes;

    @Option(
            names = "--list",
            description = "List every job that would be deleted under the new settings but not under the"
                    + " current settings. Cannot be used with --yes.")
    private boolean list;

    /**
     * A function that takes the settings currently stored in the database and returns the change that the operator
     * requested. This field is empty if the command only shows the settings.
     */
    private Optional<Function<StoredSettings, SettingsChange>> request = Optional.empty();

    SettingsCommand() {
        super(Set.of(Limit.LISTS, Limit.DURATION));
    }

    @Override
    boolean showsInHelp(Setting<?> setting) {
        return setting.isStored() || super.showsInHelp(setting);
    }

    @Override
    boolean writes() {
        return yes;
    }

    @Override
    void validate(Settings settings) {
        if (action != Action.APPLY && settings.overridesStoredSettings()) {
            throw new UsageException(
                    "only `settings apply` accepts stored settings as flags; use `settings set NAME=VALUE`");
        } else if (action == null && (yes || list)) {
            throw new UsageException((yes ? "--yes" : "--list") + " needs set, unset or apply");
        } else if (yes && list) {
            throw new UsageException("give either --yes or --list");
        } else if (action == Action.APPLY && !arguments.isEmpty()) {
            throw new UsageException(
                    "`settings apply` takes flags, variables and a file; NAME=VALUE is for `settings set`");
        } else if (action != null && action != Action.APPLY && arguments.isEmpty()) {
            throw new UsageException("name the settings to change; `ingest-gc settings` lists them");
        }
        request = Optional.ofNullable(action).map(chosen -> switch (chosen) {
            case SET -> SettingsChange.set(arguments);
            case UNSET -> SettingsChange.unset(arguments);
            case APPLY -> SettingsChange.apply(settings);
        });
    }

    @Override
    int run(Invocation call) {
        Database db = call.db();
        SafetyChecks.requireAgentset(db);
        StoredSettings stored = StoredSettings.read(db);
        if (request.isEmpty()) {
            show(call, stored);
            return 0;
        }
        Replication.refuseOnSubscriber(db);
        SettingsUpdate update = new SettingsUpdate(call, request.get().apply(stored));
        return yes ? update.store() : update.preview(list);
    }

    private static void show(Invocation call, StoredSettings stored) {
        ResultWriter out = call.out();
        List<SettingState> states = SettingState.all(call.settings(), stored);
        out.fields(Map.of("scheduleSettings", stored.values()));
        out.rows(STATES, states.stream());
        for (SettingState state : states) {
            listBelow(out, state.name(), state.value());
            state.differing().ifPresent(other -> listBelow(out, other.place(), other.value()));
        }
        states.forEach(
                state -> state.problem().ifPresent(problem -> out.line("Every run is refused: " + problem + ".")));
        if (states.stream().anyMatch(state -> state.differing().isPresent())) {
            out.line("`sweep`, `serve` and `deliver` refuse to run while an environment variable or the"
                    + " configuration file differs from the stored settings.");
        }
        if (!stored.unconfirmed().isEmpty()) {
            out.line("The unconfirmed values were saved by a sweep of an earlier release. Each must be"
                    + " given to every run until you confirm it with `settings set` or `settings apply`.");
        }
    }

    private static String shown(@Nullable String value) {
        return value == null ? "none" : value.length() > MAX_CELL_LENGTH ? "the list below" : value;
    }

    /**
     * Prints a long setting value on its own line, below the table of settings. Does nothing for a short value, because
     * the table already shows short values in full. A space is added after each comma so that the line can be wrapped.
     */
    private static void listBelow(ResultWriter out, String label, @Nullable String value) {
        if (value != null && value.length() > MAX_CELL_LENGTH) {
            out.line(label + ": " + value.replaceAll(" ?, ?", ", "));
        }
    }
}
