package ingestgc.sweep;

import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.db.Windows;
import ingestgc.host.HostTables;
import ingestgc.rule.Rule;
import ingestgc.rule.Rules;
import ingestgc.time.Deadline;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The jobs that have no documents, by verdict. A kept job counts under each of its reasons.
 *
 * @param complete false if time ran out before the whole table was read
 */
public record Census(
        long empty,
        long collectable,
        Map<String, Long> kept,
        Optional<Instant> oldestCollectableUpdatedAt,
        boolean complete) {
    private record Kind(List<String> reasons, long jobs, Instant oldest) {}

    public static Census take(Database db, Rules rules, Deadline deadline) {
        Sql count = Sql.of("""
                select {reasons} as reasons, count(*) as jobs, min(j."updatedAt") at time zone 'UTC' as oldest
                from (select * from {jobs} j where {empty} offset 0) j, {owners} group by 1
                """)
                .with("reasons", rules.reasons())
                .with("empty", Rules.empty())
                .with("owners", HostTables.ownersOf("j.\"namespaceId\""));
        List<Kind> kinds = new ArrayList<>();
        boolean complete = ScanKind.FULL
                .windows(db, Windows.START)
                .forEach(
                        deadline,
                        window -> kinds.addAll(count.with("jobs", ScanKind.FULL.jobsIn(window))
                                .list(db.under(Limits.RANGE), Kind.class)));
        Map<String, Long> kept = new LinkedHashMap<>();
        for (Rule rule : rules.all()) {
            kept.put(
                    rule.reason(),
                    kinds.stream()
                            .filter(kind -> kind.reasons().contains(rule.reason()))
                            .mapToLong(Kind::jobs)
                            .sum());
        }
        kept.values().removeIf(jobs -> jobs == 0);
        List<Kind> garbage =
                kinds.stream().filter(kind -> kind.reasons().isEmpty()).toList();
        return new Census(
                kinds.stream().mapToLong(Kind::jobs).sum(),
                garbage.stream().mapToLong(Kind::jobs).sum(),
                kept,
                garbage.stream().map(Kind::oldest).min(Comparator.naturalOrder()),
                complete);
    }
}
