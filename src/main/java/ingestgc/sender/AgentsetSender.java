package ingestgc.sender;

import ingestgc.sender.Outcome.Deferred;
import ingestgc.sender.Outcome.HandedOver;
import ingestgc.sender.Outcome.Rejected;
import ingestgc.time.Backoff;
import ingestgc.time.Durations;
import ingestgc.time.TokenBucket;
import java.io.IOException;
import java.net.ConnectException;
import java.net.UnknownHostException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import org.jooq.JSON;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.util.RawValue;

/**
 * A sender that passes each webhook to Agentset's {@code send-webhook} background task, instead of posting it to the
 * customer's endpoint. The task then signs, sends, retries and logs the webhook.
 */
public final class AgentsetSender implements Sender {
    private static final MediaType JSON = MediaType.get("application/json");
    private static final int MAX_REQUEST_BYTES = 3 << 20;
    private static final int MAX_RESPONSE_BYTES = 16 << 10;
    private static final Backoff BACKOFF = new Backoff(Duration.ofSeconds(1), 2, Duration.ofMinutes(1));
    private static final Duration MAX_WAIT = Duration.ofHours(1);

    private final TaskApi api;
    private final OkHttpClient http;
    private final TokenBucket rateLimit;
    private int outagesInARow;

    /**
     * The time at which the latest outage of the task API was noticed, as a value of {@link System#nanoTime}. The
     * failure of a request that was already in flight at that time counts as part of the same outage.
     */
    private long lastOutage = System.nanoTime();

    public AgentsetSender(TaskApi api, Duration timeout) {
        this.api = api;
        this.rateLimit = new TokenBucket(api.rate());
        // Do not follow redirects, which would send the endpoint's secret to another address.
        this.http = new OkHttpClient.Builder()
                .followRedirects(false)
                // Use HTTP/1.1, where a timeout closes the connection. An unresponsive HTTP/2 connection would be
                // reused.
                .protocols(List.of(Protocol.HTTP_1_1))
                .callTimeout(timeout)
                .readTimeout(Duration.ZERO)
                .build();
    }

    @Override
    public Outcome send(Message message) {
        byte[] body = body(message);
        if (body.length > MAX_REQUEST_BYTES) {
            return new Rejected(0, "the body is larger than the 3 MB that Agentset's task API takes");
        }
        Request request = new Request.Builder()
                .url(api.url()
                        .newBuilder()
                        .addPathSegments("api/v1/tasks/send-webhook/trigger")
                        .build())
                .header("Authorization", "Bearer " + api.key())
                .post(RequestBody.create(body, JSON))
                .build();
        long startedAt = System.nanoTime();
        Outcome outcome;
        try (Response response = http.newCall(request).execute()) {
            outcome = classify(response);
        } catch (IOException e) {
            boolean connected = !(e instanceof ConnectException || e instanceof UnknownHostException);
            outcome = new Deferred(
                    "Agentset's task API did not respond (" + e.getClass().getSimpleName() + ")", connected);
        }
        backOff(outcome, startedAt);
        return outcome;
    }

    /**
     * Returns the JSON body of the request that triggers the {@code send-webhook} task for {@code message}. The body
     * includes an idempotency key, and the API starts only one run for each key. It is therefore safe to repeat a
     * request whose response was lost.
     */
    private static byte[] body(Message message) {
        ObjectNode request = JsonMapper.shared().createObjectNode();
        request.putObject("payload")
                .put("webhookId", message.endpoint())
                .put("eventId", message.event())
                .put("event", "ingest_job.deleted")
                .put("url", message.url())
                .put("secret", message.secret())
                .putRawValue("payload", new RawValue(message.body()));
        request.putObject("options")
                .put("idempotencyKey", message.event() + ":" + message.endpoint() + ":" + message.generation())
                .putArray("tags")
                .add("webhook_" + message.endpoint())
                .add("event_" + message.event());
        return JsonMapper.shared().writeValueAsBytes(request);
    }

    /**
     * Converts a response from the task API to an outcome. The outcome's reason never quotes the response body, which
     * could contain secrets from the request.
     */
    private Outcome classify(Response response) throws IOException {
        int status = response.code();
        String returned = "returned HTTP " + status;
        return switch (status) {
            case 200 -> accepted(response.peekBody(MAX_RESPONSE_BYTES).string());
            case 400, 413 -> new Rejected(status, "Agentset's task API " + returned);
            case 401, 403 -> defer(status, returned + ": check TRIGGER_SECRET_KEY", BACKOFF.cap());
            case 422 -> defer(status, returned + ": its queue is full, or the plan is used up", Duration.ZERO);
            case 429 -> defer(status, returned + ": its rate limit is reached", untilReset(response));
            default -> defer(status, returned, Duration.ZERO);
        };
    }

    private Outcome accepted(String responseBody) {
        try {
            String run = JsonMapper.shared().readTree(responseBody).path("id").stringValue("");
            if (run.matches("run_[\\w-]{1,100}")) {
                return new HandedOver(run);
            }
        } catch (JacksonException notJson) {
            // A response that is not JSON has no run id, so it is deferred below.
        }
        return defer(200, "returned no run id: check TRIGGER_API_URL", Duration.ZERO);
    }

    private static Duration untilReset(Response response) {
        String millis = String.valueOf(response.header("x-ratelimit-reset"));
        return millis.matches("\\d{1,15}")
                ? Duration.between(Instant.now(), Instant.ofEpochMilli(Long.parseLong(millis)))
                : Duration.ZERO;
    }

    /**
     * Handles an error response from Agentset's task API, and returns an outcome that leaves the webhook pending. All
     * requests to the API are suspended for a time.
     *
     * @param atLeast how long to suspend requests. The time is capped at {@link #MAX_WAIT}.
     */
    private Deferred defer(int status, String what, Duration atLeast) {
        rateLimit.closeFor(Durations.min(atLeast, MAX_WAIT));
        // An error may come from a gateway after the API has accepted the webhook. Only a 4xx status rules that out.
        return new Deferred("Agentset's task API " + what, status / 100 != 4);
    }

    /**
     * Updates the backoff after a request to the task API. If the outcome is {@link Deferred}, the webhooks for all
     * endpoints are delayed, because the fault lies with the API or with ingest-gc's configuration rather than with one
     * endpoint. A later successful request resets the backoff.
     */
    private synchronized void backOff(Outcome outcome, long startedAt) {
        boolean startedAfterLastOutage = startedAt - lastOutage > 0;
        if (outcome.isSuccess() && startedAfterLastOutage) {
            outagesInARow = 0;
        } else if (outcome instanceof Deferred) {
            if (startedAfterLastOutage) {
                outagesInARow++;
                lastOutage = System.nanoTime();
            }
            rateLimit.closeFor(BACKOFF.after(Math.max(1, outagesInARow)));
        }
    }

    @Override
    public TokenBucket rateLimit() {
        return rateLimit;
    }

    @Override
    public void close() {
        http.dispatcher().cancelAll();
        http.connectionPool().evictAll();
    }
}
