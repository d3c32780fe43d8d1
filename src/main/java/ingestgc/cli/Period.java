package ingestgc.cli;

import ingestgc.input.TimeArgument;
import ingestgc.input.UsageException;
import ingestgc.output.ResultWriter;
import ingestgc.output.SafeText;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/**
 * A picocli mixin for the {@code --since} and {@code --until} options, which select jobs by the time of their deletion.
 */
final class Period {
    @Option(
            names = "--since",
            paramLabel = "TIME",
            description = "Select only jobs deleted at or after TIME. TIME is a duration before now (3d), a"
                    + " date, or a date and time, in UTC by default.")
    @Nullable
    TimeArgument since;

    @Option(
            names = "--until",
            paramLabel = "TIME",
            description = "Select only jobs deleted before TIME, which has the same format as for --since.")
    @Nullable
    TimeArgument until;

    record Resolved(Optional<Instant> since, Optional<Instant> until) {
        /**
         * Adds the start and end of the period to the output. The times are shown in UTC, so that the operator can
         * notice a mistake in the time zone.
         */
        void show(ResultWriter out) {
            out.fields(this);
            since.ifPresent(time -> out.line("Since: " + SafeText.time(time)));
            until.ifPresent(time -> out.line("Until: " + SafeText.time(time)));
        }
    }

    Resolved resolve(Invocation call) {
        return resolve(call, since, until);
    }

    /**
     * Converts {@code from} and {@code to} into instants. A relative time such as {@code 3d} is measured from the
     * database's current time.
     *
     * @throws UsageException if {@code from} is in the future, or {@code to} is before {@code from}
     */
    static Resolved resolve(Invocation call, @Nullable TimeArgument from, @Nullable TimeArgument to) {
        Instant now = call.db().now();
        Optional<Instant> since = Optional.ofNullable(from).map(time -> time.at(now));
        Optional<Instant> until = Optional.ofNullable(to).map(time -> time.at(now));
        if (since.isPresent() && since.get().isAfter(now)) {
            throw new UsageException("--since is " + SafeText.time(since.get())
                    + ", which is in the future; a time without a zone is UTC");
        } else if (since.isPresent() && until.isPresent() && until.get().isBefore(since.get())) {
            throw new UsageException("--until is " + SafeText.time(until.get()) + ", which is before --since");
        }
        return new Resolved(since, until);
    }
}
