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

/**
 * The base class of every command that connects to the database. It reads the settings, opens the connection pool,
 * chooses the output format, and records the command in the audit trail.
 */
abstract class DatabaseCommand {
    /**
     * The number of database connections that the pool needs in addition to one for each worker thread. One is for
     * renewing the lease (the lock that allows only one sweep at a time), one for sending webhooks, and one for reading
     * metrics.
     */
    private static final int OTHER_CONNECTIONS = 3;

    /**
     * The time from SIGINT or SIGTERM until the connection pool is closed. Closing the pool aborts any operation that
     * is still waiting for the database, which leaves time to print the report before the process exits.
     */
    private static final Duration POOL_CLOSE_DELAY = Duration.ofSeconds(5);

    /**
     * The default of the {@code recovery-budget} setting (how long a database outage is retried) for read-only
     * commands. The value is short because a person is usually waiting for the result.
     */
    private static final String READ_ONLY_RECOVERY = "3s";

    @Option(names = "--config", paramLabel = "FILE", description = "Read settings from this YAML file.")
    private @Nullable Path config;

    @Option(names = "--json", description = "Print the result as a JSON object.")
    boolean json;

    /** A way in which an operator can limit a command: to certain namespaces and organizations, or in running time. */
    enum Limit {
        /** The command can be restricted by lists of namespaces and organizations to include or exclude. */
        LISTS,
        /** The command's running time is limited by the {@code max-duration} setting. */
        DURATION
    }

    private final Set<Limit> limits;
    private final List<Topic> topics;

    /**
     * Creates a command. The arguments determine which settings appear in the command's help, besides the general
     * settings.
     *
     * @param limits the kinds of limit that the command supports, such as a time limit. The help lists the settings for
     *     each kind.
     * @param topics the other groups of settings that the help lists
     */
    DatabaseCommand(Set<Limit> limits, Topic... topics) {
        this.limits = limits;
        this.topics = List.of(topics);
    }

    /** Does the command's work and returns its exit code. */
    abstract int run(Invocation call);

    /** Returns whether this command may write to the database. If not, its transactions are read-only. */
    boolean writes() {
        return true;
    }

    /** Returns whether this command is recorded in the audit trail when it runs with {@code settings}. */
    boolean isAudited(Settings settings) {
        return writes();
    }

    /**
     * Returns the writer for this command's result: a JSON writer if {@code --json} was given, otherwise a text writer.
     *
     * @param names looks up organization names by id, so that text output can show each name beside its id
     */
    ResultWriter writer(ProcessContext process, Function<Set<String>, Map<String, String>> names) {
        return json ? new JsonWriter(process.out()) : new TextWriter(process.out(), process.terminal(), names);
    }

    /**
     * Validates the command's arguments before the command connects to the database.
     *
     * @throws UsageException if an argument or a combination of arguments is invalid
     */
    void validate() {}

    /**
     * Validates the command's arguments together with its settings. The default implementation ignores the settings and
     * calls {@link #validate()}.
     */
    void validate(Settings settings) {
        validate();
    }

    /**
     * Called just before the command exits because a setting, an argument or the database URL is invalid. The default
     * implementation does nothing.
     *
     * @param valid the command's settings, without the invalid values
     */
    void onUsageError(UsageException why, Settings valid, Map<String, String> environment) {}

    boolean showsInHelp(Setting<?> setting) {
        return switch (setting.topic()) {
            case GENERAL -> true;
            case LISTS -> limits.contains(Limit.LISTS);
            case TIME_LIMIT -> limits.contains(Limit.DURATION);
            default -> topics.contains(setting.topic());
        };
    }

    /**
     * Returns whether this command uses the value of {@code setting} that is stored in the database. The stored lists
     * of namespaces and organizations to include or exclude are used only by commands that decide which jobs to delete.
     */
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
            onUsageError(e, settings, process.environment());
            throw e;
        }

        try (Pool pool =
                new Pool(connection, settings.get(Setting.WORKERS).intValue() + OTHER_CONNECTIONS, !writes())) {
            process.cancellation().runAfterCancellation(Duration.ZERO, pool::cancelLongStatements);
            process.cancellation().runAfterCancellation(POOL_CLOSE_DELAY, pool::close);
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
     * Returns the command's arguments as they are recorded in the audit trail, with sensitive values masked. The values
     * of secret settings, such as the Pushgateway URL, are masked. The values of {@code restore --set} are also masked,
     * because they may contain customer data, and the {@code erase} command cannot remove such data from the audit
     * trail.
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
