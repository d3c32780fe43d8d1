package ingestgc.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.util.stream.Collectors.joining;

import ingestgc.connect.ConnectionSettings;
import ingestgc.dispatch.DeliveryCounts;
import ingestgc.metrics.Metrics.LastRun;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import okhttp3.Credentials;
import okhttp3.HttpUrl;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Publishes metrics to a file, a Prometheus Pushgateway, or both. It serves commands that exit when they are done, such
 * as {@code sweep}.
 *
 * @param database supplies the database connection settings. They are read only to build the default {@code instance}
 *     label for the Pushgateway. An invalid database URL therefore does not prevent writing the file, or pushing to a
 *     URL that has its own labels.
 */
public record MetricsPublisher(
        Optional<Path> file, Optional<HttpUrl> pushgateway, Supplier<ConnectionSettings> database) {
    private static final Logger LOG = LoggerFactory.getLogger(MetricsPublisher.class);
    private static final String OF_LAST_RUN = "(# \\w+ )?ingest_gc_last_run_.*";

    public boolean isWanted() {
        return file.isPresent() || pushgateway.isPresent();
    }

    /**
     * Publishes the metrics to each configured destination. A failure to write or push is logged instead of thrown, so
     * that it cannot hide the result of the run. Only an exception from the {@link #database} supplier is propagated.
     */
    public void publish(Metrics metrics, DeliveryCounts sent) {
        file.ifPresent(path -> write(path, metrics, sent));
        pushgateway.ifPresent(url -> push(
                url, metrics.text(sent, metrics.lastRun().filter(LastRun::own).isPresent())));
    }

    private static void write(Path file, Metrics metrics, DeliveryCounts sent) {
        // Write to a temporary file and then rename it. The node exporter reads only *.prom files, so it never sees a
        // partly written file.
        Path draft = file.resolveSibling("." + UUID.randomUUID() + ".tmp");
        try {
            // Carry values over from the existing file. Otherwise a run that could not reach the database would remove
            // the time of the last success, and a later `deliver` command would remove the metrics of that failed run.
            String earlier = Files.isRegularFile(file) ? new String(Files.readAllBytes(file), UTF_8) : "";
            time(earlier, Metrics.LAST_SUCCESS).ifPresent(metrics::assumeSuccess);
            Instant earlierRun = time(earlier, Metrics.LAST_RUN).orElse(Instant.MIN);
            boolean newer = metrics.lastRun()
                    .filter(run -> run.own() || run.at().getEpochSecond() > earlierRun.getEpochSecond())
                    .isPresent();
            String kept = earlier.lines()
                    .filter(line -> !newer && line.matches(OF_LAST_RUN))
                    .map(line -> line + "\n")
                    .collect(joining());
            try {
                Files.move(Files.writeString(draft, metrics.text(sent, newer) + kept), file, ATOMIC_MOVE);
            } finally {
                Files.deleteIfExists(draft);
            }
        } catch (IOException | NumberFormatException e) {
            LOG.error("metrics-file: could not write {}: {}", file, e.toString());
        }
    }

    /**
     * Returns the value of a timestamp metric in {@code text}, the contents of a metrics file. Returns empty if the
     * metric is absent, or if its time is in the future, which means that the clock was wrong when the file was
     * written.
     */
    private static Optional<Instant> time(String text, String metric) {
        return Pattern.compile("(?m)^" + metric + " ([0-9][0-9.E]*)$")
                .matcher(text)
                .results()
                .findFirst()
                .map(match -> Instant.ofEpochSecond((long) Double.parseDouble(match.group(1))))
                .filter(at -> !at.isAfter(Instant.now()));
    }

    /**
     * Returns the value of the Prometheus label {@code instance}, which identifies the database by its host and name.
     * On Supabase, many projects share the host of a connection pooler, and differ only in the part of the user name
     * after a dot. If the user name has such a suffix, a hash of the suffix is therefore appended.
     */
    private String instance() {
        String user = database.get().properties().getOrDefault("user", "");
        String project = user.contains(".")
                ? "-" + Integer.toHexString(user.substring(user.indexOf('.')).hashCode())
                : "";
        return (database.get().url().replaceFirst(".*?//", "") + project).replaceAll("[^\\w.:-]+", "_");
    }

    /**
     * Sends the metrics to the Prometheus Pushgateway, and logs any failure. The request is a POST, which replaces only
     * the metrics that it contains. If a metric is omitted because the database could not be read, the gateway
     * therefore keeps its previous value.
     */
    private void push(HttpUrl gateway, String text) {
        HttpUrl url = gateway.encodedPath().matches(".*/metrics/job((@|%40)base64)?/.*")
                ? gateway
                : gateway.newBuilder()
                        .addPathSegments("metrics/job/ingest-gc/instance")
                        .addPathSegment(instance())
                        .build();
        Request.Builder request = new Request.Builder()
                .url(url)
                .post(RequestBody.create(text, MediaType.get(PrometheusText.CONTENT_TYPE)));
        if (!url.username().isEmpty()) {
            request.header("Authorization", Credentials.basic(url.username(), url.password(), UTF_8));
        }
        // The timeout is short because the process may be shutting down after a signal. Redirects are not followed,
        // because a redirect would turn the POST into a GET that succeeds without storing the metrics.
        OkHttpClient http = new OkHttpClient.Builder()
                .callTimeout(Duration.ofSeconds(3))
                .followRedirects(false)
                .build();
        String problem;
        try (Response response = http.newCall(request.build()).execute()) {
            if (response.isSuccessful()) {
                return;
            }
            problem = "HTTP " + response.code();
        } catch (IOException e) {
            problem = e.getClass().getSimpleName();
        }
        LOG.error("pushgateway: could not push to {}:{}: {}", url.host(), url.port(), problem);
    }
}
