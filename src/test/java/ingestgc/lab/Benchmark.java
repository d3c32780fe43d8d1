package ingestgc.lab;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.Installation;
import ingestgc.fixture.Postgres;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Measures the jar beside its {@link Rivals}, and checks every result. Arguments: the cases. */
public final class Benchmark {
    private Benchmark() {}

    public static void main(String[] args) {
        // The launcher makes its cache at its first start, which no figure should include.
        Installation.launcher();
        Bench bench = new Bench(Postgres.start("-c track_commit_timestamp=on"), new Figures());
        BacklogBenchmark backlog = new BacklogBenchmark(bench);
        ScanBenchmark scan = new ScanBenchmark(bench, bench.figures());
        WebhookBenchmark webhooks = new WebhookBenchmark(bench.server(), bench.figures());
        Map<String, Runnable> cases = new LinkedHashMap<>();
        cases.put("backlog", backlog::backlog);
        cases.put("cron", backlog::cron);
        cases.put("traffic", backlog::traffic);

        cases.put("tenfold", backlog::tenfold);
        cases.put("shapes", new ShapeBenchmark(bench)::shapes);
        cases.put("waits", new WaitBenchmark(bench, backlog, bench.figures())::waits);
        SlowShapeBenchmark slow = new SlowShapeBenchmark(bench, backlog, bench.figures());
        cases.put("skew", slow::skew);
        cases.put("busy", slow::busyOrganization);
        cases.put("statistics", slow::deadStatistics);
        cases.put("restore", slow::restore);
        cases.put("held", slow::heldUnderWatch);
        cases.put("copies", slow::copySize);
        cases.put("hour", scan::hour);
        cases.put("watch", scan::watch);
        cases.put("documents", scan::documents);
        cases.put("namespaces", scan::namespaces);
        DeliveryBenchmark delivery = new DeliveryBenchmark(bench.server(), bench.figures());
        cases.put("webhooks", delivery::throughput);
        cases.put("uneven", delivery::unevenAnswers);
        cases.put("window", delivery::window);
        cases.put("handover", delivery::handover);
        cases.put("snapshot", delivery::oldSnapshot);
        cases.put("limit", delivery::rateLimit);
        cases.put("distance", delivery::distance);
        cases.put("trips", new RoundTripBenchmark(bench.server(), bench.figures())::trips);
        cases.put("hang", webhooks::hang);
        cases.put("retries", webhooks::retries);
        cases.put("endpoints", webhooks::endpoints);
        cases.put("history", new HistoryBenchmark(bench, bench.figures())::history);
        List<String> chosen = args.length == 0 ? List.copyOf(cases.keySet()) : List.of(args);
        assertThat(cases.keySet()).containsAll(chosen);
        chosen.forEach(name -> cases.get(name).run());
        System.out.println(bench.figures().tables());
    }
}
