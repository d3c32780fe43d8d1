package ingestgc.cli;

import ingestgc.output.Terminal;
import ingestgc.time.Cancellation;
import java.io.PrintWriter;
import java.util.Map;
import java.util.Optional;

/**
 * The environment in which a command runs: the process's environment variables, standard output and terminal.
 *
 * @param terminal the terminal to which standard output is connected, if any
 * @param cancellation is cancelled when the process receives SIGINT or SIGTERM
 */
record ProcessContext(
        Map<String, String> environment, PrintWriter out, Optional<Terminal> terminal, Cancellation cancellation) {}
