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

/** The process: it runs one command, stops it on a signal, and turns what happened into an exit code. */
public final class Main {
    /** A supervisor that sends SIGTERM can count on the process being gone in 10 s. */
    private static final Duration SHUTDOWN = Duration.ofMillis(9_500);

    private Main() {}

    public static void main(String[] args) {
        // The driver sends the JVM's zone at login, and a server that does not know it refuses.
        TimeZone.setDefault(TimeZone.getTimeZone(ZoneOffset.UTC));
        Locale.setDefault(Locale.ROOT);
        // Before any second thread: what is logged while another thread starts the logging can be lost.
        Logger log = LoggerFactory.getLogger(Main.class);
        // A process that has lost one of its threads would go on looking healthy.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            try {
                log.error("unexpected error in thread {}", thread.getName(), error);
            } finally {
                Runtime.getRuntime().halt(Failure.FAILED);
            }
        });
        if (args.length > 0 && !args[0].startsWith("-")) {
            // jOOQ takes as long to load as the arguments and the settings together, so they overlap.
            Thread loader = new Thread(Transaction::load);
            loader.setDaemon(true);
            loader.start();
        }
        Cancellation stop = new Cancellation();
        Cancellation done = new Cancellation();
        // After a signal the JVM exits with 130 or 143 by itself, once this hook returns.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stop.cancel();
            done.sleep(SHUTDOWN);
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
