package ingestgc.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Formats metrics in the Prometheus text format, adding the prefix {@code ingest_gc_} to each name. */
final class PrometheusText {
    static final String CONTENT_TYPE = PrometheusTextFormatWriter.CONTENT_TYPE;

    private final List<MetricSnapshot> all = new ArrayList<>();

    void counter(String name, String help, Map<String, Long> byOutcome) {
        CounterSnapshot.Builder counter = CounterSnapshot.builder();
        byOutcome.forEach((key, value) -> counter.dataPoint(
                new CounterDataPointSnapshot(value.doubleValue(), Labels.of("outcome", key), null, 0)));
        all.add(counter.name("ingest_gc_" + name).help(help).build());
    }

    void gauge(String name, String help, String label, Map<String, ? extends Number> values) {
        GaugeSnapshot.Builder gauge = GaugeSnapshot.builder();
        values.forEach((key, value) -> gauge.dataPoint(new GaugeDataPointSnapshot(
                value.doubleValue(), label.isEmpty() ? Labels.EMPTY : Labels.of(label, key), null)));
        all.add(gauge.name("ingest_gc_" + name).help(help).build());
    }

    void gauge(String name, String help, Number value) {
        gauge(name, help, "", Map.of("", value));
    }

    String text() {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        try {
            PrometheusTextFormatWriter.create().write(text, new MetricSnapshots(all));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return text.toString(UTF_8);
    }
}
