package ingestgc.cli;

import static java.util.stream.Collectors.joining;

import ingestgc.db.Chunks;
import ingestgc.hold.Holds;
import ingestgc.hold.Holds.Hold;
import ingestgc.hold.Holds.Target;
import ingestgc.hold.Holds.Terms;
import ingestgc.input.PastedText;
import ingestgc.input.UsageException;
import ingestgc.outbox.ActiveClaims;
import ingestgc.output.ResultTable;
import ingestgc.output.SafeText;
import ingestgc.rule.HeldInScope;
import ingestgc.rule.TargetResolver;
import ingestgc.time.Durations;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The base class of the commands that place and lift holds and pauses: {@code hold}, {@code release}, {@code pause} and
 * {@code resume}. A hold protects particular jobs from deletion. A pause stops all deleting and all sending of
 * webhooks.
 */
abstract class HoldCommand extends DatabaseCommand {
    /**
     * The maximum number of holds or pauses to list in the error message when {@code release} or {@code resume} cannot
     * determine which ones to lift.
     */
    private static final int MAX_HOLDS_IN_MESSAGE = 20;

    HoldCommand(Set<Limit> limits) {
        super(limits);
    }

    abstract void apply(Invocation call, Holds holds);

    @Override
    final int run(Invocation call) {
        call.prepareToWrite(true);
        apply(call, new Holds(call.db()));
        return 0;
    }

    static String describe(Hold held) {
        return "by " + held.who() + " since " + SafeText.time(held.since())
                + (held.until() == null ? " until it is lifted" : " until " + SafeText.time(held.until()))
                + held.minAge()
                        .map(age -> ", for jobs younger than " + Durations.formatExactly(age))
                        .orElse("")
                + (held.reason() == null ? "" : ": " + held.reason());
    }

    static String subject(Hold held) {
        return (held.id().isEmpty() ? "paused " : held.kind() + " " + held.id() + " ") + describe(held);
    }

    private static List<Target> targets(Invocation call, List<String> ids) {
        return new TargetResolver(call.db(), call.resolveScope()).find(PastedText.ids(ids));
    }

    private abstract static class Placing extends HoldCommand {
        @Option(
                names = "--reason",
                paramLabel = "TEXT",
                description = "Record why the hold or pause is needed. Holds or pauses with different reasons are"
                        + " lifted separately.")
        private String reason = "";

        Placing(Set<Limit> limits) {
            super(limits);
        }

        /**
         * Returns the value of {@code --for}, which is how long the hold or pause lasts. Each subclass declares the
         * option itself, because {@code pause} accepts a value such as {@code 30m}, whereas {@code hold} rejects it as
         * ambiguous between minutes and months.
         */
        abstract Optional<Duration> length();

        @Override
        void validate() {
            if (length().filter(time -> time.toMillis() == 0).isPresent()) {
                throw new UsageException("--for must be at least 1ms");
            } else if (reason.length() > 500) {
                throw new UsageException("--reason may have at most 500 characters");
            }
        }

        Terms terms(Optional<Duration> minAge) {
            return new Terms(reason.strip(), length(), minAge);
        }
    }

    private abstract static class Lifting extends HoldCommand {
        @Option(
                names = "--reason",
                paramLabel = "TEXT",
                description = "Lift only the holds or pauses that have this reason.")
        @Nullable
        String reason;

        @Option(
                names = "--all",
                description = "Lift the holds or pauses regardless of their reasons. If they have different"
                        + " reasons, either --all or --reason is required.")
        private boolean all;

        Lifting(Set<Limit> limits) {
            super(limits);
        }

        @Override
        void validate() {
            if (all && reason != null) {
                throw new UsageException("give either --reason or --all");
            }
        }

        boolean isChosen(Hold held) {
            return reason == null || held.reasonText().strip().equals(reason.strip());
        }

        /**
         * Removes holds or pauses from {@code targets}, for the {@code release} and {@code resume} commands, and
         * returns the number removed. With {@code --reason}, only those that were placed with that reason are removed.
         *
         * @throws UsageException if {@code targets} have holds or pauses but none has the given reason, or if their
         *     reasons differ and neither {@code --reason} nor {@code --all} was given
         */
        int lift(Holds holds, List<Target> targets) {
            List<Hold> inForce = holds.on(targets);
            List<Hold> chosen = inForce.stream().filter(this::isChosen).toList();
            String list = inForce.stream()
                    .limit(MAX_HOLDS_IN_MESSAGE)
                    .map(HoldCommand::subject)
                    .collect(joining("; "));
            if (chosen.isEmpty() && !inForce.isEmpty()) {
                throw new UsageException("no hold or pause has that reason. In force: " + list);
            } else if (!all
                    && reason == null
                    && chosen.stream().map(Hold::reasonText).distinct().count() > 1) {
                throw new UsageException("several reasons are in force, so give --reason TEXT or --all: " + list);
            }
            holds.lift(chosen);
            return chosen.size();
        }
    }

    @Command(
            name = "pause",
            description = {
                "Stop all ingest-gc processes from deleting jobs and sending webhooks.",
                "The pause lasts until it is lifted with `resume`, or until the time given with --for"
                        + " has passed. The command returns once transactions and webhook requests in progress"
                        + " have finished."
            },
            footer = "  ingest-gc pause --reason 'schema migration' --for 2h")
    static final class PauseAll extends Placing {
        @Option(
                names = "--for",
                paramLabel = "DURATION",
                description = "End the pause automatically after this duration, such as 2h.")
        private @Nullable Duration length;

        PauseAll() {
            super(Set.of());
        }

        @Override
        Optional<Duration> length() {
            return Optional.ofNullable(length);
        }

        @Override
        void apply(Invocation call, Holds holds) {
            call.warnIfNarrowed();
            Hold pause =
                    holds.place(List.of(Target.PAUSE), terms(Optional.empty())).get(0);
            ActiveClaims.awaitAll(call.db(), call.deadline());
            call.out().summary(Map.of("paused", pause), "Paused " + describe(pause));
        }
    }

    @Command(
            name = "resume",
            description = "Lift a pause, so that deleting jobs and sending webhooks can continue.",
            footer = {"  ingest-gc resume", "  ingest-gc resume --reason 'schema migration'"})
    static final class Resume extends Lifting {
        Resume() {
            super(Set.of());
        }

        @Override
        void apply(Invocation call, Holds holds) {
            record Resumed(boolean resumed, int lifted, Optional<Hold> paused) {}
            call.warnIfNarrowed();
            int lifted = lift(holds, List.of(Target.PAUSE));
            List<Hold> left = holds.on(List.of(Target.PAUSE));
            String sentence =
                    lifted == 0 ? "There was no pause." : left.isEmpty() ? "Resumed." : "That pause is lifted.";
            call.out()
                    .summary(
                            new Resumed(
                                    lifted > 0 && left.isEmpty(),
                                    lifted,
                                    left.stream().findFirst()),
                            sentence);
            left.forEach(held -> call.out().line("Still " + subject(held)));
        }
    }

    @Command(
            name = "hold",
            description = {
                "Protect jobs from being deleted or erased by ingest-gc.",
                "A hold applies to one job, or to every job in a namespace or organization. It also"
                        + " preserves the undo copies, history and webhook bodies of jobs that were already"
                        + " deleted. It lasts until it is lifted with `release`, or until the time given with"
                        + " --for has passed. A hold does not prevent Agentset itself from deleting a job."
            },
            footer = {
                "  ingest-gc hold org_abc123 --reason 'legal hold'",
                "  ingest-gc hold org_abc123 --min-age 90d --reason contract",
                "  ingest-gc hold job_def456 ns_ghi789 --for 7d"
            })
    static final class PlaceHold extends Placing {
        @Parameters(
                paramLabel = "ID",
                arity = "1..*",
                description = "The id of a job, namespace or organization to hold. The prefix (job_, ns_ or org_)"
                        + " is optional.")
        private List<String> ids = List.of();

        @Option(
                names = "--min-age",
                paramLabel = "DURATION",
                converter = Cli.RetentionPeriod.class,
                description = "Protect each job only for this duration after its last update. Such a hold does not"
                        + " preserve undo copies or other records.")
        private @Nullable Duration minAge;

        @Option(
                names = "--for",
                paramLabel = "DURATION",
                converter = Cli.RetentionPeriod.class,
                description = "End the hold automatically after this duration, such as 7d.")
        private @Nullable Duration length;

        PlaceHold() {
            super(Set.of(Limit.LISTS));
        }

        @Override
        Optional<Duration> length() {
            return Optional.ofNullable(length);
        }

        @Override
        void validate() {
            super.validate();
            if (minAge != null && minAge.toMillis() == 0) {
                throw new UsageException("--min-age must be at least 1ms");
            }
        }

        @Override
        void apply(Invocation call, Holds holds) {
            List<Hold> placed = holds.place(targets(call, ids), terms(Optional.ofNullable(minAge)));
            call.out().rows(ResultTable.ofLines("holds", held -> "Held " + subject(held)), placed.stream());
            call.out().audited("Holds placed: " + placed.size());
            if (minAge != null) {
                CollectedTooYoung.show(call, placed, minAge);
            }
        }
    }

    @Command(
            name = "release",
            description = {
                "Lift holds on jobs, namespaces or organizations.",
                "Without ids, this command lifts the holds on the individual jobs in --organization"
                        + " or --namespace, and requires --reason."
            },
            footer = {
                "  ingest-gc release org_abc123 --reason 'legal hold'",
                "  ingest-gc release job_def456 --all",
                "  ingest-gc release --organization org_abc123 --reason restored"
            })
    static final class Release extends Lifting {
        @Parameters(
                paramLabel = "ID",
                description = "The id of a job, namespace or organization whose holds are to be lifted. The prefix"
                        + " (job_, ns_ or org_) is optional.")
        private List<String> ids = List.of();

        Release() {
            super(Set.of(Limit.LISTS));
        }

        @Override
        void apply(Invocation call, Holds holds) {
            if (ids.isEmpty()) {
                releaseJobs(call, holds);
                return;
            }
            List<Target> targets = targets(call, ids);
            int lifted = lift(holds, targets);
            call.out().summary(Map.of("released", lifted), "Holds lifted: " + lifted);
            call.out()
                    .rows(
                            ResultTable.ofLines("holds", held -> "Still held: " + subject(held)),
                            holds.on(targets).stream());
        }

        private void releaseJobs(Invocation call, Holds holds) {
            if (reason == null || !call.settings().isManual()) {
                throw new UsageException("give ids, or else --reason together with --organization or --namespace");
            }
            LongAdder lifted = new LongAdder();
            Chunks.each(new HeldInScope(call.db(), call.resolveScope()).jobs(), 5_000, jobs -> {
                List<Hold> chosen =
                        holds.on(jobs).stream().filter(this::isChosen).toList();
                holds.lift(chosen);
                lifted.add(chosen.size());
            });
            call.out().summary(Map.of("released", lifted.sum()), "Holds lifted: " + lifted);
        }
    }
}
