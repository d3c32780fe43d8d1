package ingestgc.lab;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Programs;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.IntStream;

/** The host at work, in both of its lock orders. Each thread keeps to its own jobs, so it deadlocks with no other. */
final class Traffic implements AutoCloseable {
    static final int NAMESPACES = 12;
    static final int ORGANIZATIONS = 4;

    /** The jobs whose document the host saw committed. */
    final Queue<String> documented = new ConcurrentLinkedQueue<>();

    final AtomicInteger commits = new AtomicInteger();
    final AtomicInteger deadlocks = new AtomicInteger();

    private final ReadWriteLock migrations = new ReentrantReadWriteLock(true);
    private final List<Thread> threads;
    private volatile boolean stopped;

    Traffic(HostDb db, long seed) {
        threads = IntStream.range(0, 3)
                .mapToObj(n -> new Thread(
                        () -> work(new HostDb(db.server, db.name), "t" + n + "-", new Random(seed * 31 + n))))
                .toList();
        threads.forEach(Thread::start);
    }

    /** Job, namespace, organization. The job is garbage from the start, which makes every race likelier. */
    static String create(String job, String namespace) {
        return """
                insert into ingest_job (id, "namespaceId", status, payload, "updatedAt")
                values ('%1$s', '%2$s', 'COMPLETED', '{}', '2024-01-01');
                update namespace set "totalIngestJobs" = "totalIngestJobs" + 1 where id = '%2$s';
                update organization set "totalIngestJobs" = "totalIngestJobs" + 1
                where id = (select "organizationId" from namespace where id = '%2$s');
                """.formatted(job, namespace);
    }

    private void work(HostDb host, String prefix, Random random) {
        List<String> empty = new ArrayList<>();
        String doomed = "";
        for (int step = 0; !stopped; step++) {
            int choice = random.nextInt(100);
            if (choice < 2) {
                tearDown(host, doomed);
                doomed = prefix + step;
                populate(host, doomed, random.nextBoolean() ? doomed : "o" + random.nextInt(ORGANIZATIONS));
            } else if (choice < 60 || empty.isEmpty()) {
                empty.add(prefix + step);
                String large = step % 200 > 0
                        ? ""
                        : "update ingest_job set payload = to_jsonb(repeat(md5(id), 60000)), error = repeat(id,"
                                + " 20000) where id = '"
                                + prefix + step + "'";
                commit(host, create(prefix + step, "n" + random.nextInt(NAMESPACES)) + large);
            } else {
                change(host, empty.remove(empty.size() - 1 - random.nextInt(Math.min(30, empty.size()))), choice);
            }
            Programs.pause(25);
        }
        host.close();
    }

    private void change(HostDb host, String job, int choice) {
        if (choice < 85) {
            // The insert stays in flight for a while.
            if (commit(host, HostDb.insertDocument(job) + " returning id; select pg_sleep(0.03)")) {
                documented.add(job);
            }
        } else if (choice < 93) {
            commit(host, HostDb.deleteJob(job));
        } else {
            commit(host, """
                    update namespace set name = name where id = (select "namespaceId" from ingest_job
                        where id = '%1$s');
                    update organization set name = name where id = (
                        select "organizationId" from namespace n, ingest_job j
                        where n.id = j."namespaceId" and j.id = '%1$s');
                    update ingest_job set status = 'PROCESSING' where id = '%1$s'""".formatted(job));
        }
    }

    private void populate(HostDb host, String namespace, String organization) {
        commit(host, """
                insert into organization (id, name, slug) values ('%2$s', '', '%2$s') on conflict do nothing;
                insert into namespace (id, "organizationId", name, slug, "updatedAt")
                values ('%1$s', '%2$s', '', '%1$s', now())
                """.formatted(namespace, organization));
        IntStream.range(0, 5).forEach(n -> commit(host, create(namespace + "-" + n, namespace)));
    }

    /** An organization that is named like the namespace goes with it. */
    private void tearDown(HostDb host, String id) {
        commit(host, "update organization set status = 'DELETING' where id = '%s'".formatted(id));
        commit(host, "delete from organization where id = '%s'".formatted(id));
        commit(host, "update namespace set status = 'DELETING' where id = '%s'".formatted(id));
        commit(host, """
                with gone as (delete from namespace where id = '%s' returning *)
                update organization o set "totalIngestJobs" = o."totalIngestJobs" - gone."totalIngestJobs"
                from gone where o.id = gone."organizationId"
                """.formatted(id));
    }

    /** The host's other work waits meanwhile, so that any deadlock is one with the collectors. */
    void migrate(HostDb host, String transaction) {
        run(migrations.writeLock(), host, transaction);
    }

    /** True if it committed, and its first statement returned a row. */
    private boolean commit(HostDb host, String transaction) {
        return run(migrations.readLock(), host, transaction);
    }

    private boolean run(Lock turn, HostDb host, String transaction) {
        turn.lock();
        try {
            boolean returned = !host.query(transaction).isEmpty();
            commits.incrementAndGet();
            return returned;
        } catch (SQLException e) {
            deadlocks.addAndGet("40P01".equals(e.getSQLState()) ? 1 : 0);
            return false;
        } finally {
            turn.unlock();
        }
    }

    @Override
    public void close() throws InterruptedException {
        stopped = true;
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
