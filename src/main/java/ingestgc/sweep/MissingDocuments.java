package ingestgc.sweep;

import ingestgc.db.Chunks;
import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Fault;
import ingestgc.db.Limits;
import ingestgc.db.Sql;
import ingestgc.host.Candidate;
import ingestgc.sweep.Scan.Page;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Refuses a large run where jobs only look empty. The host lowers {@code totalDocuments} when it deletes a document; a
 * TRUNCATE or a half-done restore does not.
 */
final class MissingDocuments {
    /** Fewer jobs are no large run, and fewer missing documents are ordinary drift. */
    private static final int FEW = 100;

    private record Count(long counted, long missing) {}

    private final Database db;
    private final SweepSettings settings;
    private final Set<String> checked = new HashSet<>();
    private long checkedUntil = System.nanoTime();
    private long eligible;
    private boolean large;

    MissingDocuments(Database db, SweepSettings settings) {
        this.db = db;
        this.settings = settings;
    }

    /** Comes before anything of the page is deleted. */
    void check(Page page) {
        eligible += page.jobs().size();
        if (page.jobs().isEmpty() || settings.maxMissingDocuments().value() >= 100) {
            return;
        }
        large = large || isLarge(page);
        if (!large) {
            return;
        }
        long start = System.nanoTime();
        if (start - checkedUntil > 0) {
            checked.clear();
        }
        List<Count> counts = new ArrayList<>();
        Chunks.each(
                page.jobs().stream().map(Candidate::namespace).filter(checked::add),
                1_000,
                ids -> counts.add(count(ids)));
        // Documents can go in mid-run too, so an answer is trusted only for ten times as long as it took.
        checkedUntil = Math.max(checkedUntil, start + 10 * (System.nanoTime() - start));
        long counted = counts.stream().mapToLong(Count::counted).sum();
        long missing = counts.stream().mapToLong(Count::missing).sum();
        if (missing >= FEW && 100.0 * missing > settings.maxMissingDocuments().value() * counted) {
            throw new DatabaseException(
                    Fault.UNSUITABLE,
                    ("%s of the %s documents that Agentset counts in the namespaces concerned do not exist (%s%%), so their"
                                    + " jobs may only look empty, as after a TRUNCATE or during a restore. Runs go on by themselves once the documents are back."
                                    + " If the counters are what is wrong, see `ingest-gc reconcile --counters documents`, or raise max-missing-documents")
                            .formatted(missing, counted, 100 * missing / counted));
        }
    }

    private boolean isLarge(Page page) {
        Sql jobs = Sql.of("select count(*) from (select from public.ingest_job limit {most}) some_jobs")
                .with("most", 10 * eligible);
        return eligible >= settings.maxJobs()
                || (eligible >= FEW && (page.dense() || jobs.one(db.under(Limits.REPORT), Long.class) < 10 * eligible));
    }

    private Count count(List<String> namespaces) {
        return Sql.of("""
                select coalesce(sum(counted), 0) as counted, coalesce(sum(counted - present), 0) as missing
                from (select id, greatest(0, "totalDocuments") as counted from public.namespace where id = any({ids})) n,
                     lateral (select count(*) as present
                              from (select from public.document where "namespaceId" = n.id limit counted) d) documents
                """).with("ids", namespaces).one(db.under(Limits.REPORT), Count.class);
    }
}
