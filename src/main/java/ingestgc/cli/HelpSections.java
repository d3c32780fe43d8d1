package ingestgc.cli;

import static java.util.Comparator.comparing;
import static java.util.Comparator.naturalOrder;
import static java.util.Comparator.nullsFirst;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import ingestgc.settings.Setting;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import picocli.CommandLine;
import picocli.CommandLine.Help;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Model.UsageMessageSpec;

/** Groups the commands and the flags in the output of {@code --help}. */
final class HelpSections {
    /**
     * The marker that the help prints before the description of each flag that overrides a setting stored in the
     * database.
     */
    static final String STORED = "[stored] ";

    private static final String LEGEND =
            "%n[stored] marks a setting that is kept in the database. Only `ingest-gc settings` changes it there.%n";

    /** A group of commands that the help lists under one heading, such as "Manage webhooks". */
    record CommandGroup(String heading, List<Object> commands) {
        CommandGroup(String heading, Object... commands) {
            this(heading, List.of(commands));
        }
    }

    private HelpSections() {}

    /** Configures the help of {@code root} to list its subcommands under the headings of {@code groups}. */
    static void groupCommands(CommandLine root, List<CommandGroup> groups) {
        root.getHelpSectionMap().remove(UsageMessageSpec.SECTION_KEY_COMMAND_LIST_HEADING);
        root.getHelpSectionMap().put(UsageMessageSpec.SECTION_KEY_COMMAND_LIST, help -> {
            Map<String, Help> all = help.subcommands();
            StringBuilder text = new StringBuilder();
            for (CommandGroup group : groups) {
                Map<String, Help> listed = new LinkedHashMap<>();
                group.commands().stream().map(Cli::nameOf).forEach(name -> listed.put(name, all.get(name)));
                text.append(help.createHeading("%n" + group.heading() + ":%n")).append(help.commandList(listed));
            }
            return text.toString();
        });
    }

    /**
     * Configures the help of {@code command} to list the command's own options first, followed by its settings grouped
     * by topic.
     */
    static void groupOptions(CommandLine command) {
        command.getHelpSectionMap().put(UsageMessageSpec.SECTION_KEY_OPTION_LIST, help -> {
            List<OptionSpec> shown = help.commandSpec().options().stream()
                    .filter(option -> !option.hidden())
                    .toList();
            Map<String, List<OptionSpec>> groups = shown.stream()
                    .sorted(comparing(option -> topic(option).orElse(null), nullsFirst(naturalOrder())))
                    .collect(groupingBy(HelpSections::heading, LinkedHashMap::new, toList()));
            boolean anyStored = shown.stream().anyMatch(option -> option.description()[0].startsWith(STORED));
            return groups.entrySet().stream()
                    .map(group -> help.createHeading("%n" + group.getKey() + ":%n")
                            + help.optionListExcludingGroups(group.getValue()))
                    .collect(joining("", "", anyStored ? help.createHeading(LEGEND) : ""));
        });
    }

    private static String heading(OptionSpec option) {
        return topic(option).map(topic -> topic.heading).orElse("Options");
    }

    private static Optional<Setting.Topic> topic(OptionSpec option) {
        return option.userObject() instanceof Setting<?> setting ? Optional.of(setting.topic()) : Optional.empty();
    }
}
