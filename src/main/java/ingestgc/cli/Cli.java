package ingestgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import ingestgc.cli.HelpSections.CommandGroup;
import ingestgc.input.PastedText;
import ingestgc.input.TimeArgument;
import ingestgc.input.UsageException;
import ingestgc.output.Terminal;
import ingestgc.run.Failure;
import ingestgc.run.RunOrigin;
import ingestgc.time.Cancellation;
import ingestgc.time.Durations;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import org.slf4j.LoggerFactory;
import picocli.AutoComplete;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.UnmatchedArgumentException;

/** Parses the command line and runs the command that it names. */
@Command(
        name = "ingest-gc",
        description = "Deletes Agentset's finished ingest jobs that have no documents.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        sortOptions = false,
        abbreviateSynopsis = true,
        exitCodeListHeading = "%nSet the environment variable DATABASE_URL to the URL of Agentset's database.%n%n"
                + "A setting can be given as a flag (--max-jobs), an environment variable"
                + " (INGEST_GC_MAX_JOBS) or a key in the --config file (max-jobs), in that order of"
                + " precedence. The settings that decide what is deleted, erased or sent are stored in"
                + " the database: see `ingest-gc settings --help`.%n%nExit codes:%n",
        exitCodeList = {
            "0:success",
            "1:the command failed, in whole or in part",
            "2:invalid arguments or settings",
            "3:the database is unsafe or unsuitable"
        },
        footerHeading = "%nExamples:%n",
        footer = {
            "  ingest-gc doctor                        check the database and privileges",
            "  ingest-gc sweep --dry-run --list        list the jobs a sweep would delete",
            "  ingest-gc sweep --namespace ns_abc123   sweep one namespace",
            "  ingest-gc explain job_abc123            show why a job was kept or deleted",
            "  ingest-gc restore --since 2h            undo the last two hours' deletions",
            "  ingest-gc settings set grace=7d         preview a change to a stored setting",
            "  ingest-gc serve                         sweep every hour"
        })
public final class Cli {
    private static final int MAX_HELP_WIDTH = 100;

    private Cli() {}

    /** Runs the command that {@code args} names, and returns the exit code for the process. */
    public static int run(
            List<String> args,
            Map<String, String> environment,
            OutputStream stdout,
            Optional<Terminal> terminal,
            Cancellation stop) {
        PrintWriter out = new PrintWriter(stdout, false, UTF_8);
        try {
            return dispatch(args, new ProcessContext(environment, out, terminal, stop));
        } catch (RuntimeException e) {
            return fail(Failure.of(e));
        } finally {
            out.flush();
        }
    }

    static int fail(Failure failure) {
        LoggerFactory.getLogger(Cli.class).error("{}", failure.message());
        return failure.exitCode();
    }

    private static int dispatch(List<String> args, ProcessContext process) {
        for (int i = 0; i < args.size(); i++) {
            PastedText.requireDecoded(args.get(i), "argument " + (i + 1));
        }
        ParseResult parsed = parse(args, process);
        if (CommandLine.printHelpIfRequested(parsed)) {
            return 0;
        }
        if (!parsed.hasSubcommand()) {
            System.err.writeBytes(
                    parsed.commandSpec().commandLine().getUsageMessage().getBytes(UTF_8));
            return Failure.USAGE;
        }
        if (parsed.subcommand().commandSpec().userObject() instanceof DatabaseCommand command) {
            return command.execute(parsed.subcommand(), process);
        }
        process.out().print(AutoComplete.bash("ingest-gc", parsed.commandSpec().commandLine()));
        return 0;
    }

    private static ParseResult parse(List<String> args, ProcessContext process) {
        CommandLine line = new CommandLine(new Cli());
        line.getCommandSpec().version("ingest-gc " + RunOrigin.version());
        // Building picocli's model of a command is slow, so register only the command that was named. All commands are
        // needed only for the top-level help, for completion, and to suggest a correction for a mistyped name.
        List<CommandGroup> groups = commands();
        List<Object> all =
                groups.stream().flatMap(group -> group.commands().stream()).toList();
        List<Object> named = all.stream()
                .filter(command -> command instanceof DatabaseCommand && args.indexOf(nameOf(command)) == 0)
                .toList();
        for (Object command : named.isEmpty() ? all : named) {
            CommandLine subcommand = new CommandLine(command);
            if (command instanceof DatabaseCommand withSettings) {
                withSettings.addSettings(subcommand.getCommandSpec());
            }
            line.addSubcommand(subcommand);
            HelpSections.groupOptions(subcommand);
        }
        HelpSections.groupCommands(line, groups);
        line.registerConverter(TimeArgument.class, typed(TimeArgument::parse))
                .registerConverter(Duration.class, typed(Durations::parse))
                .registerConverter(UUID.class, typed(Cli::runId))
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExpandAtFiles(false)
                .setUsageHelpWidth(Math.min(
                        MAX_HELP_WIDTH,
                        process.terminal().map(Terminal::columns).orElse(MAX_HELP_WIDTH)))
                .setOut(process.out());
        try {
            return line.parseArgs(args.toArray(String[]::new));
        } catch (UnmatchedArgumentException e) {
            throw unmatched(e);
        } catch (ParameterException e) {
            throw new UsageException(e.getMessage() + "; see --help");
        }
    }

    private static <T> CommandLine.ITypeConverter<T> typed(Function<String, T> parser) {
        return text -> {
            try {
                return parser.apply(text);
            } catch (IllegalArgumentException e) {
                throw new CommandLine.TypeConversionException(e.getMessage());
            }
        };
    }

    /**
     * Parses the value of an option that specifies how long something is kept. A value such as {@code 6m} is rejected,
     * because it could mean minutes or months. See {@link Durations#parseRetention}.
     */
    static final class RetentionPeriod implements CommandLine.ITypeConverter<Duration> {
        @Override
        public Duration convert(String text) throws Exception {
            return typed(Durations::parseRetention).convert(text);
        }
    }

    private static UUID runId(String typed) {
        String text = PastedText.clean(typed);
        if (!text.matches("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}")) {
            throw new IllegalArgumentException("expected a run's whole id, as `status` shows it");
        }
        return UUID.fromString(text);
    }

    /** Returns every command, in the groups and the order in which the help lists them. */
    private static List<CommandGroup> commands() {
        return List.of(
                new CommandGroup(
                        "Collect and inspect",
                        new SweepCommand(),
                        new StatusCommand(),
                        new ExplainCommand(),
                        new HistoryCommand()),
                new CommandGroup(
                        "Protect and undo",
                        new RestoreCommand(),
                        new HoldCommand.PlaceHold(),
                        new HoldCommand.Release(),
                        new HoldCommand.PauseAll(),
                        new HoldCommand.Resume()),
                new CommandGroup(
                        "Set up and run",
                        new SettingsCommand(),
                        new DoctorCommand(),
                        new MigrateCommand(),
                        new ServeCommand(),
                        new Completion()),
                new CommandGroup(
                        "Manage webhooks",
                        new DeliverCommand(),
                        new DeliveryCommand.Retry(),
                        new ReplayCommand(),
                        new DeliveryCommand.Forget()),
                new CommandGroup("Repair and erase", new ReconcileCommand(), new EraseCommand()));
    }

    static String nameOf(Object command) {
        return command.getClass().getAnnotation(Command.class).name();
    }

    private static UsageException unmatched(UnmatchedArgumentException error) {
        CommandLine line = error.getCommandLine();
        String typed = error.getUnmatched().stream().findFirst().orElse("").replaceFirst("(?s)^(-[^=]*)=.*", "$1");
        if (line.getParent() == null && typed.startsWith("-")) {
            return new UsageException("unknown option " + typed + "; flags follow the command, see --help");
        }
        Collection<String> known = line.getParent() == null
                ? line.getSubcommands().keySet()
                : line.getCommandSpec().optionsMap().keySet();
        String what = line.getParent() == null ? "command " : typed.startsWith("-") ? "option " : "argument ";
        return UsageException.unknown("unknown " + what + typed, typed, known);
    }

    @Command(
            name = "completion",
            description = "Print a completion script for bash or zsh.",
            footer = "  source <(ingest-gc completion)")
    private static final class Completion {}
}
