package ingestgc.cli;

import ingestgc.output.Terminal;
import ingestgc.sweep.SweepProgress;
import ingestgc.time.Cancellation;
import java.time.Duration;

/**
 * A progress bar for a sweep, drawn on standard error if that is a terminal. The bar shows how many of the jobs found
 * so far have been processed, so its total grows as the scan finds more jobs.
 */
final class ProgressBar implements AutoCloseable {
    private static final int WIDTH = 30;
    private static final String ERASE = "\r\u001b[K";
    private static volatile boolean showing;

    private final Cancellation closed = new Cancellation();

    ProgressBar(SweepProgress progress, boolean wanted) {
        if (wanted && Terminal.isTerminal("/dev/stderr")) {
            Thread painter = new Thread(() -> {
                while (closed.sleep(Duration.ofMillis(100))) {
                    paint(progress.finished(), progress.found());
                }
            });
            painter.setDaemon(true);
            painter.start();
        }
    }

    /**
     * Returns the terminal control sequence that erases the progress bar, or an empty string if no bar is showing. A
     * log line must start with this string so that it replaces the bar.
     */
    static String erase() {
        return showing ? ERASE : "";
    }

    private synchronized void paint(long done, long found) {
        if (!closed.isCancelled()) {
            int filled = (int) Math.min(WIDTH, WIDTH * done / Math.max(1, found));
            showing = true;
            System.err.print(ERASE + "[" + "#".repeat(filled) + "-".repeat(WIDTH - filled) + "] "
                    + (found == 0 ? "scanning" : done + "/" + found + " jobs"));
        }
    }

    @Override
    public synchronized void close() {
        closed.cancel();
        System.err.print(erase());
        showing = false;
    }
}
