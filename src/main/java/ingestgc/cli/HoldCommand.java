package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.Migrations;
import ingestgc.rule.Holds;
import ingestgc.rule.Holds.Terms;
import ingestgc.run.Origin;
import ingestgc.settings.BadUsage;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code pause}, {@code resume}, {@code hold} and {@code release}. */
abstract class HoldCommand extends DatabaseCommand {
    abstract void apply(Invocation call, Holds holds);

    @Override
    final int run(Invocation call) {
        Database db = call.database();
        Migrations.ensure(db);
        apply(call, new Holds(db));
        return 0;
    }

    static String describe(Holds.Held held) {
        return "by " + held.who() + " since " + Output.time(held.since())
                + (held.until() == null ? "" : " until " + Output.time(held.until()))
                + (held.reason() == null ? "" : ": " + held.reason());
    }

    private abstract static class Placing extends HoldCommand {
        @Option(names = "--reason", paramLabel = "TEXT", description = "Why, for whoever reads `status`.")
        private String reason = "";

        @Option(names = "--for", paramLabel = "DURATION", description = "End by itself after this long.")
        private @Nullable Duration length;

        @Override
        void validate() {
            if (length != null && length.toMillis() == 0) {
                throw new BadUsage("--for must be at least 1ms");
            }
        }

        Terms terms() {
            return new Terms(
                    System.getProperty("user.name") + "@" + Origin.machine(), reason, Optional.ofNullable(length));
        }
    }

    @Command(name = "pause", description = "Stop all collecting and sending, in every process.")
    static final class PauseAll extends Placing {
        @Override
        void apply(Invocation call, Holds holds) {
            Holds.Held pause = holds.pause(terms());
            call.show(Map.of("paused", pause), out -> out.line("Paused " + describe(pause)));
        }
    }

    @Command(name = "resume", description = "Let collecting and sending go on.")
    static final class Resume extends HoldCommand {
        @Override
        void apply(Invocation call, Holds holds) {
            boolean was = holds.resume();
            call.show(Map.of("resumed", was), out -> out.line(was ? "Resumed." : "There was no pause."));
        }
    }

    @Command(name = "hold", description = "Keep organizations, namespaces or jobs from being collected.")
    static final class HoldSome extends Placing {
        @Parameters(paramLabel = "ID", arity = "1..*", split = ",", description = "With or without its prefix.")
        private List<String> ids = List.of();

        @Override
        void apply(Invocation call, Holds holds) {
            List<Holds.Held> placed = holds.hold(ids.stream().map(String::strip).toList(), terms());
            call.show(
                    Map.of("holds", placed),
                    out -> placed.forEach(
                            held -> out.line("Held " + held.kind() + " " + held.id() + " " + describe(held))));
        }
    }

    @Command(name = "release", description = "Lift holds.")
    static final class Release extends HoldCommand {
        @Parameters(paramLabel = "ID", arity = "1..*", split = ",", description = "With or without its prefix.")
        private List<String> ids = List.of();

        @Override
        void apply(Invocation call, Holds holds) {
            List<Holds.Held> lifted =
                    holds.release(ids.stream().map(String::strip).toList());
            call.show(Map.of("released", lifted.size()), out -> out.line("Holds lifted: " + lifted.size()));
        }
    }
}
