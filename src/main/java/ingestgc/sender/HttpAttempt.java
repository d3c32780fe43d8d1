package ingestgc.sender;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.util.concurrent.TimeUnit;
import okhttp3.Call;
import okhttp3.Connection;
import okhttp3.EventListener;
import okhttp3.Protocol;
import okhttp3.Response;
import okio.BufferedSource;
import org.jspecify.annotations.Nullable;

/**
 * Sends one HTTP request, and captures the status and headers of its response. Once the status and headers have
 * arrived, they are used even if OkHttp then fails to read the body.
 */
final class HttpAttempt extends EventListener {
    private static final int MAX_BODY_BYTES = 16 * 1024;

    private final Call call;
    private boolean connected;
    private boolean reused;
    private @Nullable Response received;

    HttpAttempt(Call call) {
        this.call = call;
    }

    /**
     * Sends the request and returns the response. The response's body is not available, and the caller does not need to
     * close it.
     *
     * @param deadline the time at which the request times out, as a value of {@link System#nanoTime}
     */
    Response send(long deadline) throws IOException {
        call.addEventListener(this);
        call.timeout().deadlineNanoTime(deadline);
        try (Response response = call.execute()) {
            drain(response.body().source());
            return response;
        } catch (IOException | RuntimeException e) {
            // OkHttp can throw after it has read the headers, for example on a 204 with a body, a 407, a negative
            // content length or a huge Retry-After.
            if (received == null) {
                throw e;
            }
            return received;
        }
    }

    boolean hadConnection() {
        return connected || reused;
    }

    /**
     * Returns whether a failed request should be attributed to a stale pooled connection. This is the case if the
     * connection was reused and this process did not cancel the call.
     */
    boolean foundConnectionDead() {
        return reused && !call.isCanceled();
    }

    /**
     * Reads and discards a short response body, so that the connection can be reused. If the body is long or slow to
     * arrive, the call is cancelled instead.
     */
    private void drain(BufferedSource body) throws IOException {
        boolean whole = false;
        try {
            body.timeout().deadline(100, TimeUnit.MILLISECONDS);
            whole = !body.request(MAX_BODY_BYTES);
        } finally {
            // Cancel before the response is closed, because closing it could return the connection to the pool.
            if (!whole) {
                call.cancel();
            }
        }
    }

    @Override
    public void connectEnd(Call call, InetSocketAddress address, Proxy proxy, @Nullable Protocol protocol) {
        connected = true;
    }

    @Override
    public void connectionAcquired(Call call, Connection connection) {
        reused = !connected;
    }

    @Override
    public void responseHeadersEnd(Call call, Response response) {
        received = response;
    }
}
