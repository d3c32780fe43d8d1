package ingestgc.hold;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.HOLD;
import static java.util.stream.Collectors.toMap;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Operator;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.db.TransactionProfile;
import ingestgc.host.IdKind;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/** The pauses, and the holds on single organizations, namespaces and jobs. Each reason is a hold of its own. */
public record Holds(Database db) {
    private static final String EVERYTHING = "everything";
    private static final int PAGE = 5_000;
    private static final Sql COLUMNS = Sql.of("""
 h.kind, h.id, h.who, nullif(h.reason, '') as reason, h.since, h.until,
 (extract(epoch from h.min_age) * 1000)::bigint as min_age_millis""");

    /** A pause has the kind "everything" and an empty id. */
    public record Hold(
            String kind,
            String id,
            String who,
            @Nullable String reason,
            Instant since,
            @Nullable Instant until,
            @JsonIgnore long minAgeMillis) {
        /** If it has one, it keeps only the jobs that are younger. */
        @JsonProperty
        public Optional<Duration> minAge() {
            return Optional.of(Duration.ofMillis(minAgeMillis)).filter(age -> !age.isZero());
        }

        /** Empty if none was given. */
        public String reasonText() {
            return Objects.requireNonNullElse(reason, "");
        }
    }

    /** A new hold's reason, length and minimum age. Without a length, it lasts until it is lifted. */
    public record Terms(String reason, Optional<Duration> length, Optional<Duration> minAge) {}

    /** What a hold is on. */
    public record Target(String kind, String id) {
        public static final Target PAUSE = new Target(EVERYTHING, "");
    }

    /** A step of maintenance that drops the holds and pauses which have ended. */
    public static Sql prune() {
        return AdaptiveSteps.deleting(HOLD, HOLD.UNTIL.lt(NOW));
    }

    /** The holds in force, without the pauses, read a page at a time. */
    public Stream<Hold> list() {
        return KeysetPager.rows(
                PAGE,
                last -> Sql.of("""
                        select {columns} from ingest_gc.hold h
                        where (kind, id, reason, min_age) > ({kind}, {id}, {reason}, {minAge})
                          and kind <> 'everything' and {inForce}
                        order by h.kind, h.id, h.reason, h.min_age limit {page}
                        """)
                        .with("columns", COLUMNS)
                        .with("kind", last.map(Hold::kind).orElse(""))
                        .with("id", last.map(Hold::id).orElse(""))
                        .with("minAge", last.flatMap(Hold::minAge).orElse(Duration.ZERO))
                        .with("reason", last.map(Hold::reasonText).orElse(""))
                        .with("inForce", Pause.IN_FORCE)
                        .with("page", PAGE)
                        .list(db, Hold.class));
    }

    /** How many holds of each kind are in force, without the pauses. */
    public static Map<String, Long> countByKind(Session db) {
        record Count(String kind, long holds) {}
        return Sql.of("""
                select kind, (select count(*) from ingest_gc.hold h where h.kind = kinds.kind and {inForce}) as holds
                from unnest({kinds}) kinds (kind)
                """)
                .with("kinds", List.of(IdKind.values()), SQLDataType.CLOB, IdKind::label)
                .with("inForce", Pause.IN_FORCE)
                .list(db, Count.class)
                .stream()
                .collect(toMap(Count::kind, Count::holds));
    }

    /** The holds in force on these targets, the one that ends last first. */
    public List<Hold> on(List<Target> targets) {
        return naming(Sql.of("""
                select {columns} from unnest({kinds}, {ids}) target (kind, id), lateral (
                    select * from ingest_gc.hold h where (h.kind, h.id) = (target.kind, target.id) and {inForce} offset 0) h
                order by until desc nulls first, since
                """), targets)
                .with("inForce", Pause.IN_FORCE)
                .list(db.under(TransactionProfile.LONG_INDEXED), Hold.class);
    }

    /** Returns the holds that now have these terms, once no transaction is under way that could have missed them. */
    public List<Hold> place(List<Target> targets, Terms terms) {
        List<Hold> placed = insert(naming(Sql.of("select * from unnest({kinds}, {ids})"), targets), terms)
                .list(db.under(TransactionProfile.LONG_INDEXED), Hold.class);
        Pause.awaitThoseUnderWay(db);
        return placed;
    }

    /** Holds the kinds and ids that a query selects. Of two with the same reason and minimum age, the one that ends later stands. */
    public static Sql insert(Sql targets, Terms terms) {
        return Sql.of("""
 insert into ingest_gc.hold as h (kind, id, who, reason, until, min_age)
 select kind, id, {who}, {reason}, now() + nullif({length}, '0'), {minAge} from ({targets}) target (kind, id)
 on conflict (kind, id, reason, min_age) do update set (who, since, until) = (
     select * from (values (h.who, h.since, h.until), (excluded.who, excluded.since, excluded.until)) terms (who, since, until)
     order by until desc nulls first, since limit 1)
 returning {columns}
 """)
                .with("targets", targets)
                .with("columns", COLUMNS)
                .with("who", Operator.NAME)
                .with("reason", terms.reason())
                .with("length", terms.length().orElse(Duration.ZERO))
                .with("minAge", terms.minAge().orElse(Duration.ZERO).truncatedTo(ChronoUnit.MILLIS));
    }

    /** Lifts exactly these, so that a hold with another reason that was placed meanwhile stays. */
    public void lift(List<Hold> holds) {
        Sql.of("""
 delete from ingest_gc.hold
 where (kind, id, reason, min_age) in (select * from unnest({kinds}, {ids}, {reasons}, {minAges}))""")
                .with(
                        "minAges",
                        holds,
                        SQLDataType.INTERVAL,
                        hold -> hold.minAge().orElse(Duration.ZERO))
                .with("kinds", holds, SQLDataType.CLOB, Hold::kind)
                .with("ids", holds, SQLDataType.CLOB, Hold::id)
                .with("reasons", holds, SQLDataType.CLOB, Hold::reasonText)
                .run(db.under(TransactionProfile.REPORT));
    }

    private static Sql naming(Sql sql, List<Target> targets) {
        return sql.with("columns", COLUMNS)
                .with("kinds", targets, SQLDataType.CLOB, Target::kind)
                .with("ids", targets, SQLDataType.CLOB, Target::id);
    }
}
