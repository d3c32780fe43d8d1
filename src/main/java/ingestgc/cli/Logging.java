package ingestgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.AppenderBase;
import ch.qos.logback.core.spi.ContextAwareBase;
import ingestgc.output.JsonWriter;
import ingestgc.output.SafeText;
import java.util.Locale;
import java.util.UUID;
import java.util.logging.LogManager;

/**
 * Configures Logback to write ingest-gc's log messages to standard error, as text or JSON. Messages from libraries are
 * discarded, because they can reveal a URL that contains a secret. ingest-gc reports the libraries' errors itself.
 */
public final class Logging extends ContextAwareBase implements Configurator {
    private static volatile boolean json;
    private static volatile UUID run = UUID.randomUUID();

    static void useJson(boolean wanted) {
        json = wanted;
    }

    /**
     * Generates and returns the id of a new run, and adds that id to all later JSON log lines. All threads share the
     * id, because a process performs only one run at a time.
     */
    static UUID nextRun() {
        UUID id = UUID.randomUUID();
        run = id;
        return id;
    }

    @Override
    public ExecutionStatus configure(LoggerContext context) {
        // Silence the JDBC driver, which logs through java.util.logging.
        LogManager.getLogManager().reset();
        AppenderBase<ILoggingEvent> stderr = new AppenderBase<>() {
            @Override
            protected void append(ILoggingEvent event) {
                System.err.writeBytes((json ? json(event) : text(event)).getBytes(UTF_8));
            }
        };
        stderr.setContext(context);
        stderr.start();
        context.getLogger(Logger.ROOT_LOGGER_NAME).setLevel(Level.OFF);
        context.getLogger("ingestgc").setLevel(Level.INFO);
        context.getLogger("ingestgc").addAppender(stderr);
        return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
    }

    private static String text(ILoggingEvent event) {
        return ProgressBar.erase() + SafeText.time(event.getInstant()) + " " + event.getLevel() + " "
                + SafeText.message(event.getFormattedMessage()) + "\n"
                + trace(event);
    }

    private static String json(ILoggingEvent event) {
        String trace = trace(event);
        record Line(String time, String level, UUID runId, String message) {}
        return JsonWriter.json(new Line(
                        event.getInstant().toString(),
                        event.getLevel().toString().toLowerCase(Locale.ROOT),
                        run,
                        SafeText.message(event.getFormattedMessage()) + (trace.isEmpty() ? "" : "\n" + trace)))
                + "\n";
    }

    /**
     * Returns the stack trace of the exception in {@code event}, or an empty string if there is no exception. Each line
     * is sanitised like any other log message, because an exception's message can contain a URL or customer data.
     */
    private static String trace(ILoggingEvent event) {
        return ThrowableProxyUtil.asString(event.getThrowableProxy())
                .lines()
                .map(line -> SafeText.message(line.replace("\t", "    ")) + "\n")
                .collect(joining());
    }
}
