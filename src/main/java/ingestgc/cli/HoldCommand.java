package ingestgc.cli;

import static java.util.stream.Collectors.joining;

import ingestgc.db.Database;
import ingestgc.rule.HoldTargets;
import ingestgc.rule.Holds;
import ingestgc.rule.Holds.Held;
import ingestgc.rule.Holds.Target;
import ingestgc.rule.Holds.Terms;
import ingestgc.run.Origin;
import ingestgc.settings.BadUsage;
import ingestgc.settings.Setting.Topic;
import ingestgc.webhook.Outbox;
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
    /** So many holds are named in a message. */
    private static final int NAMED = 20;

    HoldCommand(Topic... topics) {
        super(topics);
    }

    abstract void apply(Invocation call, Holds holds);

    @Override
    final int run(Invocation call) {
        Database db = call.database();
        call.prepareToWrite(db, true);
        apply(call, new Holds(db));
        return 0;
    }

    static String describe(Held held) {
        return "by " + held.who() + " since " + Output.time(held.since())
                + (held.until() == null ? "" : " until " + Output.time(held.until()))
                + (held.reason() == null ? "" : ": " + held.reason());
    }

    private static String subject(Held held) {
        return (held.id().isEmpty() ? "paused " : held.kind() + " " + held.id() + " ") + describe(held);
    }

    private static List<Target> targets(Invocation call, Holds holds, List<String> ids) {
        return new HoldTargets(holds.db(), call.narrowing(holds.db()))
                .find(ids.stream().map(String::strip).toList());
    }

    private abstract static class Placing extends HoldCommand {
        @Option(names = "--reason", paramLabel = "TEXT", description = "Why. Each reason is a hold of its own.")
        private String reason = "";

        @Option(names = "--for", paramLabel = "DURATION", description = "End by itself after this long.")
        private @Nullable Duration length;

        Placing(Topic... topics) {
            super(topics);
        }

        @Override
        void validate() {
            if (length != null && length.toMillis() == 0) {
                throw new BadUsage("--for must be at least 1ms");
            } else if (reason.length() > 500) {
                throw new BadUsage("--reason may have at most 500 characters");
            }
        }

        Terms terms() {
            return new Terms(
                    System.getProperty("user.name") + "@" + Origin.machine(),
                    reason.strip(),
                    Optional.ofNullable(length));
        }
    }

    private abstract static class Lifting extends HoldCommand {
        @Option(names = "--reason", paramLabel = "TEXT", description = "Lift only those with this reason.")
        private @Nullable String reason;

        @Option(names = "--all", description = "Lift them whatever their reasons.")
        private boolean all;

        Lifting(Topic... topics) {
            super(topics);
        }

        @Override
        void validate() {
            if (all && reason != null) {
                throw new BadUsage("give either --reason or --all");
            }
        }

        /** Lifts none unless it is clear which are meant. Returns how many it lifted. */
        int lift(Holds holds, List<Target> targets) {
            List<Held> inForce = holds.on(targets);
            List<Held> chosen = inForce.stream()
                    .filter(held -> reason == null || held.reasonText().strip().equals(reason.strip()))
                    .toList();
            String list =
                    inForce.stream().limit(NAMED).map(HoldCommand::subject).collect(joining("; "));
            if (chosen.isEmpty() && !inForce.isEmpty()) {
                throw new BadUsage("none has that reason. In force: " + list);
            } else if (!all
                    && reason == null
                    && chosen.stream().map(Held::reasonText).distinct().count() > 1) {
                throw new BadUsage("several reasons are in force, so give --reason TEXT or --all: " + list);
            }
            holds.lift(chosen);
            return chosen.size();
        }
    }

    @Command(name = "pause", description = "Stop all collecting and sending, in every process.")
    static final class PauseAll extends Placing {
        @Override
        void apply(Invocation call, Holds holds) {
            call.warnIfNarrowed();
            Held pause = holds.place(List.of(Target.PAUSE), terms()).get(0);
            Outbox.awaitPrefetchedClaims(holds.db());
            call.show(Map.of("paused", pause), out -> out.line("Paused " + describe(pause)));
        }
    }

    @Command(name = "resume", description = "Let collecting and sending go on.")
    static final class Resume extends Lifting {
        @Override
        void apply(Invocation call, Holds holds) {
            record Resumed(boolean resumed, int lifted, Optional<Held> paused) {}
            call.warnIfNarrowed();
            int lifted = lift(holds, List.of(Target.PAUSE));
            List<Held> left = holds.on(List.of(Target.PAUSE));
            call.show(
                    new Resumed(
                            lifted > 0 && left.isEmpty(), lifted, left.stream().findFirst()),
                    out -> {
                        out.line(
                                lifted == 0
                                        ? "There was no pause."
                                        : left.isEmpty() ? "Resumed." : "That pause is lifted.");
                        left.forEach(held -> out.line("Still " + subject(held)));
                    });
        }
    }

    @Command(name = "hold", description = "Keep organizations, namespaces or jobs from being collected or erased.")
    static final class HoldSome extends Placing {
        @Parameters(paramLabel = "ID", arity = "1..*", split = ",", description = "With or without its prefix.")
        private List<String> ids = List.of();

        HoldSome() {
            super(Topic.LISTS);
        }

        @Override
        void apply(Invocation call, Holds holds) {
            List<Held> placed = holds.place(targets(call, holds, ids), terms());
            call.show(Map.of("holds", placed), out -> placed.forEach(held -> out.line("Held " + subject(held))));
        }
    }

    @Command(name = "release", description = "Lift holds.")
    static final class Release extends Lifting {
        @Parameters(paramLabel = "ID", arity = "1..*", split = ",", description = "With or without its prefix.")
        private List<String> ids = List.of();

        Release() {
            super(Topic.LISTS);
        }

        @Override
        void apply(Invocation call, Holds holds) {
            record Released(int released, List<Held> holds) {}
            List<Target> targets = targets(call, holds, ids);
            Released done = new Released(lift(holds, targets), holds.on(targets));
            call.show(done, out -> {
                out.line("Holds lifted: " + done.released());
                done.holds().forEach(held -> out.line("Still held: " + subject(held)));
            });
        }
    }
}
