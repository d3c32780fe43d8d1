package ingestgc.cli;

import ingestgc.input.TimeArgument;
import ingestgc.input.UsageException;
import ingestgc.output.ResultWriter;
import ingestgc.output.SafeText;
import java.time.Instant;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options {@code --since} and {@code --until}. */
final class Period {
    @Option(
            names = "--since",
            paramLabel = "TIME",
            description = "Jobs collected at or after TIME: 3d, a date or a time.")
    @Nullable
    TimeArgument since;

    @Option(names = "--until", paramLabel = "TIME", description = "Jobs collected before TIME.")
    @Nullable
    TimeArgument until;

    record Resolved(Optional<Instant> since, Optional<Instant> until) {
        /** A result repeats the times in UTC, so that a wrong zone is noticed. */
        void show(ResultWriter out) {
            out.fields(this);
            since.ifPresent(time -> out.line("Since: " + SafeText.time(time)));
            until.ifPresent(time -> out.line("Until: " + SafeText.time(time)));
        }
    }

    Resolved resolve(Invocation call) {
        return resolve(call, since, until);
    }

    /** Resolves them by the database's clock. */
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
