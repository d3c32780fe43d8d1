package ingestgc.cli;

import ingestgc.output.Terminal;
import ingestgc.time.Cancellation;
import java.io.PrintWriter;
import java.util.Map;
import java.util.Optional;

/** What the process was started with, besides its arguments. The cancellation comes with a signal. */
record ProcessContext(
        Map<String, String> environment, PrintWriter out, Optional<Terminal> terminal, Cancellation cancellation) {}
