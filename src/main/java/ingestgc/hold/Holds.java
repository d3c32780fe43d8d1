package ingestgc.hold;

import static ingestgc.db.ServerTime.NOW;
import static ingestgc.db.Tables.HOLD;
import static ingestgc.db.TransactionProfile.LONG_INDEXED;
import static ingestgc.db.TransactionProfile.REPORT;
import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.select;
import static org.jooq.impl.DSL.val;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import ingestgc.db.AdaptiveSteps;
import ingestgc.db.Database;
import ingestgc.db.KeysetPager;
import ingestgc.db.Operator;
import ingestgc.db.ServerTime;
import ingestgc.db.Sql;
import ingestgc.db.SqlExecutor;
import ingestgc.generated.HoldTable;
import ingestgc.host.IdKind;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jooq.Condition;
import org.jooq.Field;
import org.jooq.SQL;
import org.jooq.impl.DSL;
import org.jooq.types.YearToSecond;
import org.jspecify.annotations.Nullable;

/**
 * Places, lists and lifts an operator's holds and pauses.
 *
 * <p>A <em>hold</em> stops ingest-gc from deleting one job, or the jobs of one namespace or organization. A
 * <em>pause</em> stops ingest-gc from deleting any job and from sending webhooks.
 *
 * <p>One job, namespace or organization can have several holds with different reasons. Each hold is lifted separately.
 */
public record Holds(Database db) {
    static final String EVERYTHING = "everything";
    public static final Condition IN_FORCE = HOLD.UNTIL.isNull().or(HOLD.UNTIL.gt(ServerTime.CLOCK));

    private static final int PAGE = 5_000;
    private static final SQL COLUMNS = DSL.sql("""
            h.kind, h.id, h.who, nullif(h.reason, '') as reason, h.since, h.until,
            (extract(epoch from h.min_age) * 1000)::bigint as min_age_millis""");

    /**
     * A row of {@code ingest_gc.hold}, which protects a job, a namespace or an organization from collection. A pause of
     * all collecting and sending is also stored as such a row, with the kind {@code everything} and an empty id.
     */
    public record Hold(
            String kind,
            String id,
            String who,
            @Nullable String reason,
            Instant since,
            @Nullable Instant until,
            @JsonIgnore long minAgeMillis) {
        /**
         * Returns the hold's minimum age, if it has one. A hold with a minimum age protects only the jobs that are
         * younger than that age.
         */
        @JsonProperty
        public Optional<Duration> minAge() {
            return Optional.of(Duration.ofMillis(minAgeMillis)).filter(age -> !age.isZero());
        }

        /** Returns the reason for the hold, or an empty string if no reason was given. */
        public String reasonText() {
            return Objects.requireNonNullElse(reason, "");
        }

        private Key key() {
            return new Key(kind, id, reasonText(), Duration.ofMillis(minAgeMillis));
        }
    }

    private record Key(String kind, String id, String reason, Duration minAge) {}

    /**
     * The options that an operator gives when placing a hold.
     *
     * @param length how long the hold lasts, or empty if it lasts until it is lifted
     * @param minAge the age up to which jobs are protected from collection, or empty to protect jobs of every age
     */
    public record Terms(String reason, Optional<Duration> length, Optional<Duration> minAge) {}

    /**
     * Identifies what an operator protects from deletion: one job, or the jobs of one namespace or organization. The
     * special target {@link #PAUSE} covers all jobs, and is used to pause ingest-gc.
     */
    public record Target(String kind, String id) {
        public static final Target PAUSE = new Target(EVERYTHING, "");
    }

    /**
     * Returns a statement that deletes a limited number of expired holds and pauses. A run's maintenance executes the
     * statement repeatedly.
     */
    public static Sql prune() {
        return AdaptiveSteps.deleting(HoldTable.HOLD, HoldTable.HOLD.UNTIL.lt(NOW));
    }

    /** Returns the holds in force, excluding pauses. The stream reads them from the database one page at a time. */
    public Stream<Hold> list() {
        return KeysetPager.rows(PAGE, last -> page(last.map(Hold::key).orElse(new Key("", "", "", Duration.ZERO))));
    }

    private List<Hold> page(Key after) {
        Field<YearToSecond> minAge = val(after.minAge().toString()).cast(HOLD.MIN_AGE.getDataType());
        return Sql.of(select(field(COLUMNS))
                        .from(HOLD)
                        .where(HOLD.KIND.ne(EVERYTHING), IN_FORCE)
                        .orderBy(HOLD.KIND, HOLD.ID, HOLD.REASON, HOLD.MIN_AGE)
                        .seek(val(after.kind()), val(after.id()), val(after.reason()), minAge)
                        .limit(PAGE))
                .list(db, Hold.class);
    }

    /**
     * Returns the numbers of holds in force on jobs, on namespaces and on organizations, keyed by those kinds. Pauses
     * are not counted.
     */
    public static Map<String, Long> countByKind(SqlExecutor db) {
        record Count(String kind, long count) {}
        Map<String, Long> counts = new HashMap<>();
        Stream.of(IdKind.values()).forEach(kind -> counts.put(kind.label(), 0L));
        Sql.of(select(HOLD.KIND, DSL.count())
                        .from(HOLD)
                        .where(HOLD.KIND.ne(EVERYTHING), IN_FORCE)
                        .groupBy(HOLD.KIND))
                .list(db, Count.class)
                .forEach(one -> counts.put(one.kind(), one.count()));
        return counts;
    }

    /**
     * Returns the holds in force on the given jobs, namespaces or organizations. The holds are ordered by their end
     * time, latest first.
     */
    public List<Hold> on(List<Target> targets) {
        return Sql.of("""
                select {columns} from {targets} target, lateral (
                    select * from ingest_gc.hold h
                    where (h.kind, h.id) = (target.kind, target.id) and {inForce} offset 0) h
                order by until desc nulls first, since
                """)
                .with("columns", COLUMNS)
                .with("targets", Sql.table(Target.class, targets))
                .with("inForce", IN_FORCE)
                .list(db.withProfile(LONG_INDEXED), Hold.class);
    }

    /**
     * Places a hold on each target to protect it from collection, and returns the resulting holds. A transaction that
     * is already deleting jobs may not see the new holds, so this method waits for such transactions to end before it
     * returns.
     */
    public List<Hold> place(List<Target> targets, Terms terms) {
        List<Hold> placed = Sql.of("{insert} returning {columns}")
                .with("insert", insert(Sql.table(Target.class, targets), terms))
                .with("columns", COLUMNS)
                .list(db.withProfile(LONG_INDEXED), Hold.class);
        Pause.awaitTransactionsInProgress(db);
        return placed;
    }

    /**
     * Returns a statement that places a hold on each of the given jobs, namespaces or organizations. If one of them
     * already has a hold with the same reason and minimum age, only the hold that ends later is kept.
     *
     * @param targets a subquery that selects the kind and the id of each target
     */
    public static Sql insert(Sql targets, Terms terms) {
        return Sql.of("""
                insert into ingest_gc.hold as h (kind, id, who, reason, until, min_age)
                select kind, id, {who}, {reason}, now() + nullif({length}, '0'), {minAge}
                from {targets} target (kind, id)
                on conflict (kind, id, reason, min_age) do update set (who, since, until) = (
                    select * from (values (h.who, h.since, h.until), (excluded.who, excluded.since, excluded.until))
                        terms (who, since, until)
                    order by until desc nulls first, since limit 1)
                """)
                .with("targets", targets)
                .with("who", Operator.NAME)
                .with("reason", terms.reason())
                .with("length", terms.length().orElse(Duration.ZERO))
                .with("minAge", terms.minAge().orElse(Duration.ZERO).truncatedTo(ChronoUnit.MILLIS));
    }

    /**
     * Lifts the given holds. Other holds on the same targets remain, such as a hold that was placed in the meantime for
     * a different reason.
     */
    public void lift(List<Hold> holds) {
        Sql.of("delete from ingest_gc.hold where (kind, id, reason, min_age) in {keys}")
                .with("keys", Sql.table(Key.class, holds.stream().map(Hold::key).toList()))
                .run(db.withProfile(REPORT));
    }
}
