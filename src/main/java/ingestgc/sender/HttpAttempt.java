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
 * One request, and the status and headers of its answer. Once those have arrived they count, even if OkHttp then fails
 * on the body.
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

    /** Sends the request. The response has no body, and needs no closing. */
    Response send(long deadline) throws IOException {
        call.addEventListener(this);
        call.timeout().deadlineNanoTime(deadline);
        try (Response response = call.execute()) {
            drain(response.body().source());
            return response;
        } catch (IOException | RuntimeException e) {
            // OkHttp throws on a 204 with a body, a 407, a negative length or a huge Retry-After, among others.
            if (received == null) {
                throw e;
            }
            return received;
        }
    }

    boolean hadConnection() {
        return connected || reused;
    }

    /** After a failure: whether the connection was a reused one, and we did not cancel the call ourselves. */
    boolean foundConnectionDead() {
        return reused && !call.isCanceled();
    }

    /** Reading a short body keeps the connection; a long or slow one is cut off. */
    private void drain(BufferedSource body) throws IOException {
        boolean whole = false;
        try {
            body.timeout().deadline(100, TimeUnit.MILLISECONDS);
            whole = !body.request(MAX_BODY_BYTES);
        } finally {
            // Before the response is closed, which could return the connection to the pool.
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
