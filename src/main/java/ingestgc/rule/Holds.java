package ingestgc.rule;

import static ingestgc.host.HostTables.JOB;
import static ingestgc.host.HostTables.NAMESPACE;
import static ingestgc.host.HostTables.ORGANIZATION;

import ingestgc.db.Database;
import ingestgc.db.Limits;
import ingestgc.db.Pause;
import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.host.Ids;
import ingestgc.host.Safety;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jooq.impl.SQLDataType;
import org.jspecify.annotations.Nullable;

/** The pause, and the holds on single organizations, namespaces and jobs. */
public record Holds(Database db) {
    private static final String EVERYTHING = "everything";

    /** The pause has the kind "everything" and an empty id. */
    public record Held(
            String kind,
            String id,
            String who,
            @Nullable String reason,
            Instant since,
            @Nullable Instant until) {
        public boolean pauses() {
            return kind.equals(EVERYTHING);
        }
    }

    /** What a new hold is told. Without a length, it lasts until it is lifted. */
    public record Terms(String who, String reason, Optional<Duration> length) {}

    public static List<Held> inForce(Session db) {
        return Sql.of("select * from ingest_gc.hold where {inForce} order by since, kind, id")
                .with("inForce", Pause.IN_FORCE)
                .list(db, Held.class);
    }

    public Held pause(Terms terms) {
        return place(Map.of(EVERYTHING, Set.of("")), terms).get(0);
    }

    /** False if there was no pause. */
    public boolean resume() {
        boolean was = Pause.isOn(db);
        Sql.of("delete from ingest_gc.hold where kind = {kind}")
                .with("kind", EVERYTHING)
                .run(db);
        return was;
    }

    /** An id without a prefix holds whatever has it. If any id is unknown, nothing is held. */
    public List<Held> hold(List<String> typed, Terms terms) {
        return place(find(typed, List.of()), terms);
    }

    /** Returns the holds that it lifted. Their owners need not exist any more. */
    public List<Held> release(List<String> typed) {
        List<Held> all = Sql.of("table ingest_gc.hold").list(db, Held.class);
        Map<String, Set<String>> ids = find(typed, all);
        List<Held> lifted = all.stream()
                .filter(held -> ids.getOrDefault(held.kind(), Set.of()).contains(held.id()))
                .toList();
        Sql.of("delete from ingest_gc.hold where (kind, id) in (select * from unnest({kinds}, {ids}))")
                .with("kinds", lifted, SQLDataType.CLOB, Held::kind)
                .with("ids", lifted, SQLDataType.CLOB, Held::id)
                .run(db);
        return lifted;
    }

    private Map<String, Set<String>> find(List<String> typed, List<Held> held) {
        Safety.requireVisible(db, ORGANIZATION, NAMESPACE, JOB);
        Map<String, Set<String>> found = new HashMap<>();
        List<String> unknown = new ArrayList<>(typed);
        for (Ids kind : Ids.values()) {
            Set<String> ids = new HashSet<>(kind.existing(db, typed));
            held.stream()
                    .filter(one -> one.kind().equals(kind.label()))
                    .map(Held::id)
                    .filter(Set.copyOf(kind.spellings(typed))::contains)
                    .forEach(ids::add);
            unknown.removeIf(id -> !Collections.disjoint(kind.spellings(id), ids));
            found.put(kind.label(), ids);
        }
        if (!unknown.isEmpty()) {
            throw new UnknownId("no organization, namespace or job has the id " + String.join(", ", unknown));
        }
        return found;
    }

    /** Placing a hold again replaces its terms. */
    private List<Held> place(Map<String, Set<String>> ids, Terms terms) {
        Sql insert = Sql.of("""
                insert into ingest_gc.hold (kind, id, who, reason, until)
                select {kind}, unnest({ids}), {who} || ' as ' || current_user, nullif({reason}, ''), now() + nullif({length}, '0')
                on conflict (kind, id) do update set who = excluded.who, reason = excluded.reason, since = now(), until = excluded.until
                returning *
                """)
                .with("who", terms.who())
                .with("reason", terms.reason())
                .with("length", terms.length().orElse(Duration.ZERO));
        List<Held> placed = db.transaction(
                Limits.BRIEF,
                tx -> ids.entrySet().stream()
                        .flatMap(kind ->
                                insert
                                        .with("kind", kind.getKey())
                                        .with("ids", kind.getValue())
                                        .list(tx, Held.class)
                                        .stream())
                        .toList());
        Pause.awaitThoseUnderWay(db);
        return placed;
    }
}
