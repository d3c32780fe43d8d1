package ingestgc.host;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Ledger;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.host.Counters.Moved;
import java.time.Duration;
import java.util.List;
import java.util.UUID;

/** Tries a {@link Change} on some jobs, exactly once through a lost COMMIT, and says how that ended. */
public record Attempts(Database db, UUID run, Change change) {
    /** Only the first changed anything. */
    public sealed interface Ending {}

    /** The jobs that it left alone were changed or held by the host. */
    public record Committed(List<Candidate> asked, Moved moved) implements Ending {}

    record Busy(List<String> namespaces, Duration took) implements Ending {}

    record Refused(DatabaseException error) implements Ending {
        boolean timedOut() {
            return error.fault() == Fault.TIMEOUT;
        }
    }

    /** A table that is locked is ridden out like an outage. */
    public Ending attempt(List<Candidate> jobs, Approach approach) {
        try {
            return new Committed(
                    jobs,
                    Ledger.once(
                            db,
                            run,
                            batch -> db.pool()
                                    .transaction(
                                            approach.limits,
                                            tx -> change.apply(
                                                    tx,
                                                    approach.open(
                                                            tx,
                                                            batch,
                                                            jobs,
                                                            db.recovery().timeLeft()),
                                                    batch,
                                                    jobs)),
                            landed -> Moved.of(
                                    landed.namespaceIds(), landed.jobs(), landed.queued(), List.of(), Duration.ZERO)));
        } catch (Counters.Held e) {
            return new Busy(e.namespaces, e.took);
        } catch (DatabaseException e) {
            if (e.fault() != Fault.TIMEOUT && e.fault() != Fault.REJECTED) {
                throw e;
            }
            return new Refused(e);
        }
    }

    /** Loading classes can stall a cold JVM, so it goes through the motions once with no job, before it holds any. */
    public void rehearse() {
        UUID batch = UUID.randomUUID();
        db.transaction(Limits.BATCH, tx -> {
            change.apply(
                    tx,
                    Sql.of("savepoint rehearsal").then(Approach.USUAL.open(tx, batch, List.of(), Duration.ZERO)),
                    batch,
                    List.of());
            return Sql.of("rollback to rehearsal").run(tx);
        });
    }
}
