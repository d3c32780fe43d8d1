package ingestgc.sender;

import okio.ByteString;

/** The {@code Agentset-Signature} header: the lower-case hex HMAC-SHA256 of the body, keyed with the whole secret. */
public final class Signature {
    private Signature() {}

    public static String of(byte[] body, String secret) {
        // Java refuses an empty key. HMAC pads keys with zeros, so one zero is the same key.
        return ByteString.of(body)
                .hmacSha256(ByteString.encodeUtf8(secret.isEmpty() ? "\0" : secret))
                .hex();
    }
}
