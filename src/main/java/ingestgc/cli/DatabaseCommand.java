package ingestgc.cli;

import ingestgc.db.ConnectionSettings;
import ingestgc.db.DatabaseException;
import ingestgc.db.GaveUp;
import ingestgc.db.Pool;
import ingestgc.db.Transaction;
import ingestgc.run.Failure;
import ingestgc.run.RunSettings;
import ingestgc.settings.BadUsage;
import ingestgc.settings.DatabaseUrl;
import ingestgc.settings.Setting;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import ingestgc.sweep.Tally;
import ingestgc.time.Cancellation;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParseResult;

/** What the commands share: the settings, the connection, and the choice of a table or JSON. */
abstract class DatabaseCommand {
    /** Beside the workers: the lease, the dispatcher and a scrape. */
    private static final int OTHER_CONNECTIONS = 3;

    /** After a signal, whatever still waits for the database is cut off, which leaves time for the report. */
    private static final Duration LAST_WORDS = Duration.ofSeconds(5);

    /** A person who asks a question would rather hear that the database is away. */
    private static final Duration PERSONS_PATIENCE = Duration.ofSeconds(3);

    @Option(names = "--config", paramLabel = "FILE", description = "Read settings from this YAML file.")
    private @Nullable Path config;

    @Option(names = "--json", description = "Print the result as one JSON object.")
    private boolean json;

    private final List<Topic> topics;

    DatabaseCommand(Topic... topics) {
        this.topics = List.of(topics);
    }

    /** Returns the exit code. */
    abstract int run(Invocation call);

    /** If not, the server is told to refuse every write. */
    boolean writes() {
        return true;
    }

    /** Whether it needs the settings for sending to be complete. */
    boolean sends() {
        return writes() && topics.contains(Topic.WEBHOOKS);
    }

    /** Refuses arguments that make no sense together. */
    void validate() {}

    /** Hears that the settings are bad. */
    void refused(BadUsage why, Map<String, String> flags, Map<String, String> environment) {}

    final String name() {
        return getClass().getAnnotation(Command.class).name();
    }

    final void addSettings(CommandSpec spec) {
        for (Setting<?> setting : Setting.ALL) {
            spec.addOption(OptionSpec.builder(setting.flag())
                    .paramLabel(setting.label())
                    .hideParamSyntax(true)
                    .type(setting.isList() ? String[].class : String.class)
                    .description(setting.help()
                            + (setting.fallback().isEmpty()
                                    ? ""
                                    : " Default: " + setting.fallback().replace("%", "%%")))
                    .hidden(setting.topic() != Topic.GENERAL && !topics.contains(setting.topic()))
                    .build());
        }
    }

    final int execute(ParseResult arguments, Map<String, String> environment, Output out, Cancellation cancellation) {
        Map<String, String> flags = new LinkedHashMap<>();
        for (Setting<?> setting : Setting.ALL) {
            if (arguments.hasMatchedOption(setting.flag())) {
                if (setting.topic() == Topic.LISTS && !topics.contains(Topic.LISTS)) {
                    throw new BadUsage(name() + " cannot be narrowed by " + setting.flag());
                }
                flags.put(
                        setting.name(),
                        String.join(",", arguments.matchedOption(setting.flag()).originalStringValues()));
            }
        }
        Settings settings;
        RunSettings run;
        try {
            settings = new Settings(flags, environment, config);
            run = settings.run(topics.contains(Topic.SERVICE), sends());
        } catch (BadUsage e) {
            refused(e, flags, environment);
            throw e;
        }

        if (!writes() && !settings.chosen(Setting.RECOVERY_BUDGET).given()) {
            run = new RunSettings(
                    run.maxDuration(), PERSONS_PATIENCE, run.history(), run.sweep(), run.webhooks(), run.origin());
        }
        Logging.useJson(settings.get(Setting.LOG_FORMAT).equals("json"));
        validate();
        ConnectionSettings connection = DatabaseUrl.parse(environment);

        int size = settings.get(Setting.WORKERS).intValue() + OTHER_CONNECTIONS;
        try (Pool pool = new Pool(connection, size, !writes())) {
            cancellation.afterwards(LAST_WORDS, pool::close);
            if (json) {
                // Jackson is slow to load, and Main's thread is still busy with jOOQ.
                Json.line(Tally.NONE);
            }
            Transaction.load();
            return run(new Invocation(settings, run, connection, pool, cancellation, out, json));
        } catch (DatabaseException | GaveUp e) {
            if (json && !out.hasWritten()) {
                Json.print(out.writer, Map.of("error", Failure.of(e)));
            }
            throw e;
        }
    }
}
