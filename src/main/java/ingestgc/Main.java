package ingestgc;

import ingestgc.cli.Cli;
import ingestgc.db.Transaction;
import ingestgc.output.Terminal;
import ingestgc.run.Failure;
import ingestgc.time.Cancellation;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Locale;
import java.util.TimeZone;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The entry point of ingest-gc. Runs one command, cancels the command if the process receives SIGINT or SIGTERM, and
 * exits with the command's exit code.
 */
public final class Main {
    /**
     * The maximum time that the shutdown hook waits for the command to stop after a signal. The limit ensures that the
     * process exits within 10 seconds of SIGTERM.
     */
    private static final Duration SHUTDOWN_TIMEOUT = Duration.ofMillis(9_500);

    private Main() {}

    public static void main(String[] args) {
        // Use UTC, because the JDBC driver sends the JVM's time zone at login, and the server refuses the connection if
        // it does not know that zone.
        TimeZone.setDefault(TimeZone.getTimeZone(ZoneOffset.UTC));
        Locale.setDefault(Locale.ROOT);
        // Initialise logging before starting any other thread. A message that one thread logs while another thread is
        // initialising logging can be lost.
        Logger log = LoggerFactory.getLogger(Main.class);
        // Halt on an uncaught exception. Otherwise a process that has lost a thread would continue to look healthy.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            try {
                log.error("unexpected error in thread {}", thread.getName(), error);
            } finally {
                Runtime.getRuntime().halt(Failure.FAILED);
            }
        });
        if (args.length > 0 && !args[0].startsWith("-")) {
            // Load jOOQ in the background, because loading it takes as long as parsing the arguments and the settings.
            Thread loader = new Thread(Transaction::load);
            loader.setDaemon(true);
            loader.start();
        }
        Cancellation stop = new Cancellation();
        Cancellation done = new Cancellation();
        // After a signal, cancel the command and wait for it to stop. When this hook returns, the JVM exits with code
        // 130 (SIGINT) or 143 (SIGTERM).
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stop.cancel();
            done.sleep(SHUTDOWN_TIMEOUT);
        }));
        int code = Failure.FAILED;
        try {
            code = Cli.run(List.of(args), System.getenv(), System.out, Terminal.ofStandardOutput(), stop);
        } catch (Error e) {
            log.error("unexpected error", e);
        }
        if (System.out.checkError() && !Terminal.isPipe("/dev/stdout")) {
            log.error("the result could not be written to standard output");
            code = Math.max(code, Failure.FAILED);
        }
        boolean signalled = stop.isCancelled();
        done.cancel();
        if (!signalled) {
            System.exit(code);
        }
    }
}
