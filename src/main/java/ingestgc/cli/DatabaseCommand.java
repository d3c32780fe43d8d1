package ingestgc.cli;

import static java.util.stream.Collectors.joining;

import ingestgc.audit.AuditTrail;
import ingestgc.connect.ConnectionSettings;
import ingestgc.connect.DatabaseUrl;
import ingestgc.db.Database;
import ingestgc.db.Pool;
import ingestgc.db.Recovery;
import ingestgc.db.Transaction;
import ingestgc.host.HostTables;
import ingestgc.input.UsageException;
import ingestgc.output.JsonWriter;
import ingestgc.output.ResultWriter;
import ingestgc.output.SafeText;
import ingestgc.output.TextWriter;
import ingestgc.run.Failure;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.time.Deadline;
import ingestgc.time.Durations;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParseResult;

/** What the commands share: the settings, the connection, the format of the result, and the audit trail. */
abstract class DatabaseCommand {
    /** The connections besides the workers': one each for the lease, the dispatcher and a scrape. */
    private static final int OTHER_CONNECTIONS = 3;

    /** After a signal, whatever still waits for the database is cut off, which leaves time for the report. */
    private static final Duration CUT_OFF = Duration.ofSeconds(5);

    /** A command that only reads has a person waiting for it, so it soon reports that the database is down. */
    private static final String READ_ONLY_RECOVERY = "3s";

    @Option(names = "--config", paramLabel = "FILE", description = "Read settings from this YAML file.")
    private @Nullable Path config;

    @Option(names = "--json", description = "Print the result as one JSON object.")
    boolean json;

    /** What can limit a command. */
    enum Limit {
        /** The namespace and organization lists. */
        LISTS,
        /** The setting {@code max-duration}. */
        DURATION
    }

    private final Set<Limit> limits;
    private final List<Topic> topics;

    /** Its help shows the settings of its limits, and those of these topics. */
    DatabaseCommand(Set<Limit> limits, Topic... topics) {
        this.limits = limits;
        this.topics = List.of(topics);
    }

    /** Returns the exit code. */
    abstract int run(Invocation call);

    /** Whether it may write. If not, its transactions are read-only. */
    boolean writes() {
        return true;
    }

    /** Whether it is recorded in the audit trail. */
    boolean isAudited(Settings settings) {
        return writes();
    }

    /** The names function is for text, which shows each organization's name beside its id. */
    ResultWriter writer(ProcessContext process, Function<Set<String>, Map<String, String>> names) {
        return json ? new JsonWriter(process.out()) : new TextWriter(process.out(), process.terminal(), names);
    }

    /** Refuses arguments that make no sense together. */
    void validate() {}

    /** The same for a command whose arguments make sense only with certain settings. */
    void validate(Settings settings) {
        validate();
    }

    /** Is called before the command exits for a bad setting, argument or URL, with those settings that are valid. */
    void refused(UsageException why, Settings valid, Map<String, String> environment) {}

    boolean showsInHelp(Setting<?> setting) {
        return switch (setting.topic()) {
            case GENERAL -> true;
            case LISTS -> limits.contains(Limit.LISTS);
            case TIME_LIMIT -> limits.contains(Limit.DURATION);
            default -> topics.contains(setting.topic());
        };
    }

    /** Returns whether the command uses the stored value of a setting. Only one that selects jobs uses the lists. */
    private boolean usesStored(Setting<?> setting) {
        return setting.isStored() && (setting.topic() != Topic.LISTS || showsInHelp(Setting.GRACE));
    }

    final String name() {
        return Cli.nameOf(this);
    }

    final void addSettings(CommandSpec spec) {
        for (Setting<?> setting : Setting.ALL) {
            spec.addOption(OptionSpec.builder(setting.flag())
                    .paramLabel(setting.syntax().label())
                    .hideParamSyntax(true)
                    .type(setting.isList() ? String[].class : String.class)
                    .userObject(setting)
                    .description((usesStored(setting) ? HelpSections.STORED : "")
                            + setting.helpWithDefault().replace("%", "%%"))
                    .hidden(!showsInHelp(setting))
                    .build());
        }
    }

    private Map<String, String> flags(ParseResult arguments) {
        Map<String, String> flags = new LinkedHashMap<>();
        for (Setting<?> setting : Setting.ALL) {
            if (arguments.hasMatchedOption(setting.flag())) {
                if (setting.topic() == Topic.LISTS && !limits.contains(Limit.LISTS)) {
                    throw new UsageException(name() + " cannot be narrowed by " + setting.flag());
                }
                flags.put(
                        setting.name(),
                        String.join(",", arguments.matchedOption(setting.flag()).originalStringValues()));
            }
        }
        return flags;
    }

    final int execute(ParseResult arguments, ProcessContext process) {
        Map<String, String> flags = flags(arguments);
        List<UsageException> problems = new ArrayList<>();
        Settings given = new Settings(flags, process.environment(), config, problems::add);
        if (arguments.hasMatchedOption(OverrideOption.NAME)) {
            given = given.withOverride();
        }
        Settings settings = writes() ? given : given.withDefault(Setting.RECOVERY_BUDGET, READ_ONLY_RECOVERY);
        Logging.useJson(settings.logsJson());
        ConnectionSettings connection;
        try {
            if (!problems.isEmpty()) {
                throw problems.get(0);
            }
            validate(settings);
            connection = DatabaseUrl.parse(process.environment());
        } catch (UsageException e) {
            refused(e, settings, process.environment());
            throw e;
        }

        try (Pool pool =
                new Pool(connection, settings.get(Setting.WORKERS).intValue() + OTHER_CONNECTIONS, !writes())) {
            process.cancellation().runAfterCancellation(Duration.ZERO, pool::cancelLongStatements);
            process.cancellation().runAfterCancellation(CUT_OFF, pool::close);
            Transaction.load();
            Deadline deadline = new Deadline(
                    limits.contains(Limit.DURATION) ? settings.get(Setting.MAX_DURATION) : Durations.MAX,
                    process.cancellation());
            Database db = new Database(pool, new Recovery(settings.get(Setting.RECOVERY_BUDGET), deadline));
            AuditTrail.Entry audit = new AuditTrail.Entry(
                    name(), isAudited(settings) ? Optional.of(auditedArguments(arguments)) : Optional.empty());
            ResultWriter out = writer(process, ids -> HostTables.organizationNames(db, ids));
            return runAndEnd(new Invocation(settings, db, deadline, process.cancellation(), out, audit, writes()));
        }
    }

    private int runAndEnd(Invocation call) {
        try {
            int code = run(call);
            call.audit().finish(call.db(), call.out().summaryWith(code == 0 ? "" : "Exit code " + code + "."));
            return code;
        } catch (RuntimeException e) {
            Failure failure = Failure.of(e);
            if (failure.exitCode() != Failure.USAGE) {
                call.out().fields(Map.of("error", failure));
            }
            call.audit().finish(call.db(), call.out().summaryWith("Failed: " + SafeText.message(failure.message())));
            return Cli.fail(failure);
        } finally {
            call.out().end();
        }
    }

    /**
     * It hides the values of {@code --set}, which may be a customer's text that {@code erase} could not find there, and
     * URLs.
     */
    private static String auditedArguments(ParseResult arguments) {
        Map<String, String> hidden = new HashMap<>();
        BiConsumer<String, UnaryOperator<String>> hide = (flag, how) -> {
            if (arguments.hasMatchedOption(flag)) {
                for (String value : arguments.matchedOption(flag).originalStringValues()) {
                    hidden.put(value, how.apply(value));
                    hidden.put(flag + "=" + value, flag + "=" + how.apply(value));
                }
            }
        };
        hide.accept("--set", value -> value.replaceFirst("(?s)=.*", "=***"));
        Setting.ALL.stream().filter(Setting::isSecret).forEach(setting -> hide.accept(setting.flag(), value -> "***"));
        return arguments.originalArgs().stream()
                .skip(1)
                .map(argument -> hidden.getOrDefault(argument, argument))
                .map(SafeText::message)
                .map(argument -> argument.contains(" ") || argument.isEmpty() ? "'" + argument + "'" : argument)
                .collect(joining(" "));
    }
}
