package ingestgc.lab;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Receiver;

/** Starts a database with sample data and a customer's receiver, and shows the jar at work on them. */
public final class Demo {
    private Demo() {}

    public static void main(String[] args) {
        try (Postgres server = Postgres.start("");
                HostDb db = HostDb.create(server);
                Receiver receiver = new Receiver()) {
            db.namespace("manuals", "acme").namespace("tickets", "acme").namespace("wiki", "globex");
            db.job("empty", "manuals", "COMPLETED", "3 days");
            db.job("failed", "tickets", "FAILED", "9 days");
            db.job("cancelled", "tickets", "CANCELLED", "2 days");
            db.job("recent", "manuals", "FAILED", "2 hours");
            db.job("running", "manuals", "PROCESSING", "3 days");
            db.job("useful", "manuals", "COMPLETED", "90 days");
            db.sql(HostDb.insertDocument("useful"));
            db.jobs("old", 2_000, "wiki");
            db.endpoint("acme-hook", "acme", receiver.url("/acme"));
            System.out.println("A throwaway database holds " + db.count("ingest_job") + " ingest jobs.");

            show(db, "sweep", "--dry-run");
            show(db, "settings", "set", "webhook-allow=127.0.0.1/32", "--yes");
            show(db, "sweep");
            System.out.println("\nThe customer's receiver got:");
            for (Receiver.Request request : receiver.requests()) {
                System.out.println("signature " + (request.isSignedWith(HostDb.SECRET) ? "valid" : "WRONG") + ": "
                        + request.body());
            }
            show(db, "explain", "job_recent");
            show(db, "status");
            summarise(db);
            show(db, "restore", "--since", "1h");
            summarise(db);
        }
    }

    private static void summarise(HostDb db) {
        System.out.println("\nJobs now: " + db.count("ingest_job") + ". Counters that differ from their rows: "
                + db.drift().size() + ".");
    }

    private static void show(HostDb db, String... arguments) {
        System.out.println("\n$ java -jar target/ingest-gc.jar " + String.join(" ", arguments));
        System.out.print(Jar.run(db.url(), arguments).ok().out());
    }
}
