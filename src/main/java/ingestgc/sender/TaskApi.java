package ingestgc.sender;

import okhttp3.HttpUrl;

/**
 * The connection settings for the Trigger.dev API, which runs Agentset's background tasks.
 *
 * @param rate the maximum number of webhooks to pass to the API per second
 */
public record TaskApi(HttpUrl url, String key, double rate) {
    public static final String DEFAULT_URL = "https://api.trigger.dev";

    /**
     * Returns a description that includes only the API's host, because the key and the rest of the URL may be secret.
     */
    @Override
    public String toString() {
        return "the task API at " + url.host();
    }
}
