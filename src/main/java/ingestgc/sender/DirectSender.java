package ingestgc.sender;

import static java.nio.charset.StandardCharsets.UTF_8;

import ingestgc.sender.Outcome.Delivered;
import ingestgc.sender.Outcome.Failed;
import ingestgc.sender.Outcome.Rejected;
import ingestgc.sender.Outcome.Stale;
import ingestgc.time.Durations;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.Proxy;
import java.net.UnknownHostException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLException;
import okhttp3.ConnectionPool;
import okhttp3.Credentials;
import okhttp3.Dns;
import okhttp3.Headers;
import okhttp3.HttpUrl;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okio.BufferedSink;
import org.jooq.JSON;
import org.jspecify.annotations.Nullable;

/**
 * A sender that posts each webhook directly to the customer's endpoint. An attempt makes one POST request, and another
 * for each 301, 307 or 308 redirect. OkHttp's automatic retries and redirects are disabled, so that this class can
 * count each attempt and check each redirect.
 */
public final class DirectSender implements Sender {
    private static final MediaType JSON = MediaType.get("application/json");
    private static final Set<Integer> MOVED = Set.of(301, 307, 308);
    private static final int MAX_REDIRECTS = 5;

    private static final int MAX_IDLE_CONNECTIONS = 512;

    private final Duration timeout;
    private final OkHttpClient pooled;
    private final OkHttpClient unpooled;
    /**
     * The ids of the endpoints that have closed a connection without warning or responded with HTTP/1.0. Connections to
     * these endpoints are not reused, because a pooled connection might already be closed. The set is keyed by endpoint
     * rather than by address to bound its size, since redirects can lead to any number of addresses.
     */
    private final Set<String> withoutKeepAlive = ConcurrentHashMap.newKeySet();

    public DirectSender(Duration timeout, AddressPolicy addresses, Dns resolver) {
        this.timeout = timeout;
        GuardedNetwork network = new GuardedNetwork(addresses, new TimedDns(resolver));
        TlsSockets tls = new TlsSockets();
        pooled = new OkHttpClient.Builder()
                .dns(network)
                .socketFactory(network)
                .sslSocketFactory(tls, tls.trust())
                // With a proxy, the address policy would check the proxy's address instead of the endpoint's.
                .proxy(Proxy.NO_PROXY)
                .protocols(List.of(Protocol.HTTP_1_1))
                .retryOnConnectionFailure(false)
                .followRedirects(false)
                // Disable the separate timeouts, because one deadline covers the whole attempt.
                .connectTimeout(Duration.ZERO)
                .readTimeout(Duration.ZERO)
                .writeTimeout(Duration.ZERO)
                // Close idle connections after one second, which is sooner than most receivers close them.
                .connectionPool(new ConnectionPool(MAX_IDLE_CONNECTIONS, 1, TimeUnit.SECONDS))
                .build();
        unpooled = pooled.newBuilder()
                .connectionPool(new ConnectionPool(0, 1, TimeUnit.SECONDS))
                .addInterceptor(chain -> chain.proceed(chain.request()
                        .newBuilder()
                        .header("Connection", "close")
                        .build()))
                .build();
    }

    @Override
    public Outcome send(Message message) {
        long deadline = System.nanoTime() + timeout.toNanos();
        TimedDns.giveUpAt(deadline);
        HttpUrl given = canonical(HttpUrl.parse(message.url()));
        if (given == null) {
            return new Rejected(0, "invalid URL: it must be an http or https address");
        }
        HttpUrl url = given;
        for (int redirects = 0; ; redirects++) {
            OkHttpClient http = withoutKeepAlive.contains(message.endpoint()) ? unpooled : pooled;
            HttpAttempt attempt = new HttpAttempt(http.newCall(request(withCredentials(url, given), message)));
            Response response;
            try {
                response = attempt.send(deadline);
            } catch (IOException e) {
                return classifyNoResponse(message, attempt, e, System.nanoTime() - deadline >= 0);
            }
            if (response.protocol() == Protocol.HTTP_1_0) {
                withoutKeepAlive.add(message.endpoint());
            }
            if (!MOVED.contains(response.code())) {
                return classify(response);
            }
            String location = response.header("Location");
            url = location == null ? null : canonical(url.resolve(location));
            if (url == null || redirects == MAX_REDIRECTS) {
                String why = url == null ? " without a usable Location" : " after too many redirects";
                return new Failed(response.code(), "HTTP " + response.code() + why, Duration.ZERO);
            }
        }
    }

    private static @Nullable HttpUrl canonical(@Nullable HttpUrl url) {
        try {
            return url == null
                    ? null
                    : url.newBuilder()
                            .host(AddressPolicy.canonicalHost(url.host()))
                            .build();
        } catch (NumberFormatException e) {
            return null;
        }
    }

    /**
     * Returns {@code url} with the user name and password of the endpoint's configured URL, {@code given}. The
     * credentials are added only if {@code url} has the same origin and no credentials of its own, so a redirect never
     * sends them to another origin.
     */
    private static HttpUrl withCredentials(HttpUrl url, HttpUrl given) {
        boolean sameOrigin =
                url.scheme().equals(given.scheme()) && url.host().equals(given.host()) && url.port() == given.port();
        return sameOrigin && url.username().isEmpty() && url.password().isEmpty()
                ? url.newBuilder()
                        .encodedUsername(given.encodedUsername())
                        .encodedPassword(given.encodedPassword())
                        .build()
                : url;
    }

    private static Request request(HttpUrl url, Message message) {
        byte[] body = message.body().getBytes(UTF_8);
        Request.Builder request = new Request.Builder()
                .url(url)
                .header("User-Agent", "Agentset-Webhook/1.0")
                .header("Agentset-Signature", Signature.of(body, message.secret()))
                .header("Ingest-Gc-Attempt", Integer.toString(message.attempt()))
                .header("Accept-Encoding", "identity");
        if (!url.username().isEmpty() || !url.password().isEmpty()) {
            request.header("Authorization", Credentials.basic(url.username(), url.password(), UTF_8));
        }
        return request.post(new OneShotBody(body)).build();
    }

    private static Outcome classify(Response response) {
        int status = response.code();
        // A 303 means that the POST was handled, and only points to its result.
        if (response.isSuccessful() || status == 303) {
            return new Delivered(status);
        }
        Optional<Duration> retryAfter = retryAfter(response.headers());
        if (status == 429 || (status == 503 && retryAfter.isPresent())) {
            return new Outcome.Throttled(status, retryAfter.orElse(Duration.ZERO));
        }
        return switch (status) {
            case 302 -> new Rejected(status, "HTTP 302 does not confirm receipt: respond with 2xx, 307 or 308");
            case 410 -> new Rejected(status, "HTTP 410");
            default -> new Failed(status, "HTTP " + status, retryAfter.orElse(Duration.ZERO));
        };
    }

    private static Optional<Duration> retryAfter(Headers headers) {
        String value = headers.get("Retry-After");
        if (value != null && value.matches("\\d+(\\.\\d+)?")) {
            return Optional.of(Durations.times(Duration.ofSeconds(1), Double.parseDouble(value)));
        }
        return Optional.ofNullable(headers.getInstant("Retry-After"))
                .map(date -> Duration.between(Instant.now(), date));
    }

    private Outcome classifyNoResponse(Message message, HttpAttempt attempt, IOException error, boolean late) {
        if (error instanceof GuardedNetwork.Forbidden) {
            return new Rejected(0, String.valueOf(error.getMessage()));
        } else if (late || error instanceof InterruptedIOException) {
            return new Failed("timeout: no response within " + Durations.format(timeout), attempt.hadConnection());
        } else if (attempt.foundConnectionDead()) {
            withoutKeepAlive.add(message.endpoint());
            return new Stale();
        }
        return new Failed(describe(error), attempt.hadConnection());
    }

    /**
     * Returns a fixed description of a network error. The exception's own message is not used, because it can quote the
     * URL, which may contain a token.
     */
    private static String describe(IOException error) {
        if (error instanceof UnknownHostException) {
            return "the host name did not resolve";
        } else if (error instanceof ConnectException) {
            return "connection refused or unreachable";
        } else if (error instanceof SSLException) {
            return "TLS failed: the handshake broke, or the certificate is not trusted for this host";
        }
        return "the connection ended without a valid response";
    }

    /**
     * Aborts the requests in flight and closes idle connections. The pooled and unpooled clients share one OkHttp
     * dispatcher, so the requests of both are aborted.
     */
    @Override
    public void close() {
        pooled.dispatcher().cancelAll();
        pooled.connectionPool().evictAll();
    }

    /**
     * A JSON request body that OkHttp sends at most once. With an ordinary body, OkHttp could repeat the request after
     * a 408, 421 or 503 response.
     */
    private static final class OneShotBody extends RequestBody {
        private final byte[] bytes;

        OneShotBody(byte[] bytes) {
            this.bytes = bytes;
        }

        @Override
        public MediaType contentType() {
            return JSON;
        }

        @Override
        public long contentLength() {
            return bytes.length;
        }

        @Override
        public boolean isOneShot() {
            return true;
        }

        @Override
        public void writeTo(BufferedSink sink) throws IOException {
            sink.write(bytes);
        }
    }
}
