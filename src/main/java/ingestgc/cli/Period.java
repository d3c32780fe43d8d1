package ingestgc.cli;

import ingestgc.input.Moment;
import ingestgc.input.UsageException;
import ingestgc.output.ResultWriter;
import ingestgc.output.SafeText;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options {@code --since} and {@code --until}. */
final class Period {
    @Option(names = "--since", paramLabel = "TIME", description = "From then on: 3d, a date or a time.")
    @Nullable
    Moment since;

    @Option(names = "--until", paramLabel = "TIME", description = "Before then.")
    @Nullable
    Moment until;

    record Resolved(Optional<Instant> since, Optional<Instant> until) {}

    /** Resolves them by the database's clock. */
    static Resolved resolve(Invocation call, @Nullable Moment from, @Nullable Moment to) {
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

    /** A result repeats the times in UTC, so that a wrong zone is noticed. */
    static void repeat(ResultWriter out, Resolved period) {
        out.fields(period);
        period.since().ifPresent(time -> out.line("Since: " + SafeText.time(time)));
        period.until().ifPresent(time -> out.line("Until: " + SafeText.time(time)));
    }
}
