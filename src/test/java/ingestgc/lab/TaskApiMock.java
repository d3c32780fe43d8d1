package ingestgc.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import tools.jackson.databind.json.JsonMapper;

/** Trigger.dev's endpoint for the task send-webhook, on loopback. It keeps one run for each idempotency key. */
public final class TaskApiMock implements Receiver.Answer {
    public static final String PATH = "/api/v1/tasks/send-webhook/trigger";
    public static final String KEY = "tr_prod_topsecret";

    private final Map<String, String> runs = new LinkedHashMap<>();

    @Override
    public void give(Receiver.Request request, HttpExchange exchange) throws IOException {
        if (!("Bearer " + KEY).equals(request.headers().getFirst("Authorization"))) {
            exchange.sendResponseHeaders(401, -1);
            return;
        }
        byte[] answer = ("{\"id\":\"" + start(request) + "\",\"isCached\":false}").getBytes(UTF_8);
        exchange.sendResponseHeaders(200, answer.length);
        exchange.getResponseBody().write(answer);
    }

    /** Returns the id of the request's run. */
    public synchronized String start(Receiver.Request request) {
        String key = JsonMapper.shared()
                .readTree(request.body())
                .at("/options/idempotencyKey")
                .asString();
        return runs.computeIfAbsent(key, same -> "run_" + (runs.size() + 1));
    }

    public synchronized int runs() {
        return runs.size();
    }
}
