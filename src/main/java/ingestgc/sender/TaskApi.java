package ingestgc.sender;

import okhttp3.HttpUrl;

/**
 * The Trigger.dev API that runs Agentset's tasks.
 *
 * @param rate the most hand-overs a second
 */
public record TaskApi(HttpUrl url, String key, double rate) {
    public static final String DEFAULT_URL = "https://api.trigger.dev";

    /** Both the key and the URL can be secret. */
    @Override
    public String toString() {
        return "the task API at " + url.host();
    }
}
