package ingestgc.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;

/** An HTTP server for the {@code /metrics} and {@code /healthz} endpoints. */
public final class MetricsServer implements AutoCloseable {
    private static final String TEXT = "text/plain; charset=utf-8";

    private final HttpServer server;
    /**
     * The threads that handle requests. Requests run concurrently, so that a scrape that is waiting for the database
     * does not delay a health check.
     */
    private final ExecutorService threads = Executors.newCachedThreadPool();

    public MetricsServer(InetSocketAddress listen, Supplier<String> metrics, Supplier<Optional<String>> healthProblem) {
        try {
            server = HttpServer.create(new InetSocketAddress(listen.getHostString(), listen.getPort()), 0);
        } catch (IOException e) {
            String address = listen.getHostString() + ":" + listen.getPort();
            throw new UncheckedIOException("listen: cannot use " + address + ": " + e.getMessage(), e);
        }
        server.setExecutor(threads);
        server.createContext("/", exchange -> {
            switch (exchange.getRequestURI().getPath()) {
                case "/metrics" -> respond(exchange, 200, PrometheusText.CONTENT_TYPE, metrics.get());
                case "/healthz" -> {
                    Optional<String> why = healthProblem.get();
                    respond(exchange, why.isEmpty() ? 200 : 503, TEXT, why.orElse("ok") + "\n");
                }
                default -> respond(exchange, 404, TEXT, "try /metrics or /healthz\n");
            }
        });
        server.start();
    }

    public String address() {
        return server.getAddress().getHostString() + ":" + server.getAddress().getPort();
    }

    private static void respond(HttpExchange exchange, int status, String type, String text) throws IOException {
        try (exchange) {
            byte[] body = exchange.getRequestMethod().equals("HEAD") ? new byte[0] : text.getBytes(UTF_8);
            exchange.getResponseHeaders().set("Content-Type", type);
            exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
            exchange.getResponseBody().write(body);
        }
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdown();
    }
}
