package ingestgc.lab;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Postgres;
import ingestgc.fixture.Proxy;
import ingestgc.fixture.Receiver;
import java.util.List;
import java.util.Map;

/**
 * Far from the database, a command's time is its round trips. This counts them, with the login, beside any earlier
 * releases.
 */
record RoundTripBenchmark(Postgres server, Figures figures) {
    private static final Map<String, Integer> TARGETS =
            Map.of("sweep", 80, "explain gone", 35, "explain kept", 35, "status", 25, "pause", 20);

    /** The first sweep has nothing to do. */
    private static final List<String> COMMANDS = List.of(
            "sweep",
            "sweep --dry-run",
            "explain gone",
            "explain kept",
            "explain",
            "status",
            "history",
            "doctor",
            "deliver",
            "pause",
            "resume",
            "hold o1",
            "release o1",
            "retry --all",
            "forget --all",
            "replay --endpoint w1 --since 1d",
            "erase o1 --dry-run",
            "restore gone --hold",
            "reconcile",
            "reconcile --fix",
            "migrate",
            "settings",
            "settings set grace=2d --yes");

    void trips() {
        count("ours", Bench.ours());
        Bench.earlierReleases().forEach(this::count);
        TARGETS.forEach((command, most) ->
                figures.atMost("Round trips of `" + command + "`", figures.median(name(command, "ours")), most));
    }

    private void count(String release, List<String> program) {
        try (Receiver receiver = new Receiver();
                Proxy proxy = new Proxy(server)) {
            HostDb db = HostDb.create(server).namespace("n1", "o1");
            db.endpoint("w1", "o1", receiver.url("/"));
            db.job("gone", "n1");
            db.job("kept", "n1", "COMPLETED", "1 hour");
            Map<String, String> variables = Map.of("DATABASE_URL", db.url(proxy.port()));
            // Releases that do not know this command remember the flag instead.
            new Jar(program, variables, "settings", "set", "webhook-allow=127.0.0.1", "--yes").await(60);
            for (int run = 0; run < 2; run++) {
                new Jar(program, variables, "sweep", "--webhook-allow=127.0.0.1")
                        .await(60)
                        .ok();
            }
            for (String command : COMMANDS) {
                int before = proxy.roundTrips();
                if (new Jar(program, variables, command.split(" ", -1))
                                .await(60)
                                .exit()
                        == 0) {
                    figures.add(name(command, release), proxy.roundTrips() - before);
                }
            }
            db.drop();
        }
    }

    private static String name(String command, String release) {
        return "Round trips of `" + command + "`, " + release;
    }
}
