package ingestgc.host;

import ingestgc.db.Session;
import ingestgc.db.Sql;
import ingestgc.host.Counters.Moved;
import java.util.List;
import java.util.UUID;

/** A change to some of the host's jobs, in one transaction: deleting them, or putting them back. */
public interface Change {
    /**
     * Makes the change, records it in {@code ingest_gc.batch}, and ends with {@link Counters#after}.
     *
     * @param opening must travel ahead of its first statement
     */
    Moved apply(Session tx, Sql opening, UUID batch, List<Candidate> jobs);
}
