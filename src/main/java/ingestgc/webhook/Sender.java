package ingestgc.webhook;

import static java.nio.charset.StandardCharsets.UTF_8;

import ingestgc.time.Durations;
import ingestgc.webhook.Outcome.Delivered;
import ingestgc.webhook.Outcome.Failed;
import ingestgc.webhook.Outcome.Rejected;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.Proxy;
import java.net.UnknownHostException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLException;
import okhttp3.Call;
import okhttp3.ConnectionPool;
import okhttp3.Credentials;
import okhttp3.Dns;
import okhttp3.Headers;
import okhttp3.HttpUrl;
import okhttp3.Interceptor;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okio.BufferedSink;
import okio.BufferedSource;
import org.jooq.JSON;
import org.jspecify.annotations.Nullable;

/** Makes one attempt: one POST, and one more for each 307 or 308. OkHttp may send nothing of its own accord. */
final class Sender implements AutoCloseable {
    private static final MediaType JSON = MediaType.get("application/json");
    private static final int MAX_REDIRECTS = 5;
    private static final int MAX_RESPONSE_BYTES = 16 * 1024;
    private static final String RETRY_AFTER = "Hidden-Retry-After";

    private final OkHttpClient http;
    private final Duration timeout;

    Sender(WebhookSettings settings, Dns resolver) {
        GuardedNetwork network = new GuardedNetwork(settings.addresses(), resolver);
        timeout = settings.timeout();
        http = new OkHttpClient.Builder()
                .dns(network)
                .socketFactory(network)
                // Through a proxy, the address that we judge would be the proxy's.
                .proxy(Proxy.NO_PROXY)
                .protocols(List.of(Protocol.HTTP_1_1))
                .retryOnConnectionFailure(false)
                .followRedirects(false)
                // One deadline covers the whole attempt.
                .connectTimeout(Duration.ZERO)
                .readTimeout(Duration.ZERO)
                .writeTimeout(Duration.ZERO)
                // A connection that the receiver has closed costs an attempt, so ours expire before theirs do.
                .connectionPool(new ConnectionPool(Slots.TOTAL, 1, TimeUnit.SECONDS))
                .addNetworkInterceptor(Sender::exchange)
                .build();
    }

    Outcome send(Claim claim) {
        long deadline = System.nanoTime() + timeout.toNanos();
        byte[] body = claim.body().getBytes(UTF_8);
        Headers headers = Headers.of(
                "User-Agent",
                "Agentset-Webhook/1.0",
                "Agentset-Signature",
                Signature.of(body, claim.secret()),
                "Ingest-Gc-Attempt",
                Integer.toString(claim.attempt()),
                "Accept-Encoding",
                "identity");
        HttpUrl url = canonical(HttpUrl.parse(claim.url()));
        if (url == null) {
            return new Rejected(0, "invalid URL: it must be an http or https address");
        }
        for (int redirects = 0; ; redirects++) {
            Call call = http.newCall(request(url, headers, body));
            call.timeout().deadlineNanoTime(deadline);
            try (Response response = call.execute()) {
                drain(call, response.body().source());
                if (response.code() != 307 && response.code() != 308) {
                    return judge(response);
                }
                String location = response.header("Location");
                url = location == null ? null : canonical(url.resolve(location));
                if (url == null || redirects == MAX_REDIRECTS) {
                    String why = url == null ? " without a usable Location" : " after too many redirects";
                    return new Failed(response.code(), "HTTP " + response.code() + why, Duration.ZERO);
                }
            } catch (GuardedNetwork.Forbidden e) {
                return new Rejected(0, String.valueOf(e.getMessage()));
            } catch (IOException e) {
                return new Failed(describe(e));
            }
        }
    }

    private static @Nullable HttpUrl canonical(@Nullable HttpUrl url) {
        try {
            return url == null
                    ? null
                    : url.newBuilder().host(AddressPolicy.canonical(url.host())).build();
        } catch (NumberFormatException e) {
            return null;
        }
    }

    private static Request request(HttpUrl url, Headers headers, byte[] body) {
        Request.Builder request = new Request.Builder().url(url).headers(headers);
        if (!url.username().isEmpty() || !url.password().isEmpty()) {
            request.header("Authorization", Credentials.basic(url.username(), url.password(), UTF_8));
        }
        return request.post(new OneShotBody(body)).build();
    }

    private static Response exchange(Interceptor.Chain chain) throws IOException {
        Response response = chain.proceed(chain.request());
        Response.Builder seen = response.newBuilder();
        // OkHttp parses this header after a 503, and throws on a large number.
        String retryAfter = response.header("Retry-After");
        if (retryAfter != null && retryAfter.matches("[ -~]+")) {
            seen.removeHeader("Retry-After").header(RETRY_AFTER, retryAfter);
        }
        // An HTTP/1.0 server hangs up without saying so, and OkHttp would send the next webhook into that.
        if (response.protocol() == Protocol.HTTP_1_0) {
            Objects.requireNonNull(chain.connection()).socket().close();
        }
        return seen.build();
    }

    /** The status is all we need. Reading a short body keeps the connection; a long or slow one is cut off. */
    private static void drain(Call call, BufferedSource body) {
        try {
            body.timeout().deadline(100, TimeUnit.MILLISECONDS);
            if (body.request(MAX_RESPONSE_BYTES)) {
                call.cancel();
            }
        } catch (IOException e) {
            call.cancel();
        }
    }

    private static Outcome judge(Response response) {
        int status = response.code();
        if (response.isSuccessful()) {
            return new Delivered(status);
        }
        return status == 410
                ? new Rejected(status, "HTTP 410")
                : new Failed(status, "HTTP " + status, retryAfter(response.headers()));
    }

    private static Duration retryAfter(Headers headers) {
        String value = headers.get(RETRY_AFTER);
        if (value != null && value.matches("\\d+")) {
            return Durations.times(Duration.ofSeconds(1), Double.parseDouble(value));
        }
        Instant date = headers.getInstant(RETRY_AFTER);
        return date == null ? Duration.ZERO : Duration.between(Instant.now(), date);
    }

    /** An exception's own message can quote the URL, which can hold a token. */
    private String describe(IOException error) {
        if (error instanceof InterruptedIOException) {
            return "timeout: no answer within " + Durations.format(timeout);
        } else if (error instanceof UnknownHostException) {
            return "the host name did not resolve";
        } else if (error instanceof ConnectException) {
            return "connection refused or unreachable";
        } else if (error instanceof SSLException) {
            return "TLS failed: the handshake broke, or the certificate is not trusted for this host";
        }
        return "the connection ended without a valid response";
    }

    /** Cuts off the attempts in flight. */
    @Override
    public void close() {
        http.dispatcher().cancelAll();
        http.connectionPool().evictAll();
    }

    /** Being one-shot is what keeps OkHttp from sending a body again after a 408, 421 or 503. */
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
