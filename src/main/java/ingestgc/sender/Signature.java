package ingestgc.sender;

import okio.ByteString;

/**
 * Computes the value of a webhook's {@code Agentset-Signature} header. The value is the HMAC-SHA256 of the body in
 * lower-case hexadecimal, with the endpoint's entire secret as the key.
 */
public final class Signature {
    private Signature() {}

    public static String of(byte[] body, String secret) {
        // Java rejects an empty key. HMAC pads keys with zero bytes, so a single zero byte is an equivalent key.
        return ByteString.of(body)
                .hmacSha256(ByteString.encodeUtf8(secret.isEmpty() ? "\0" : secret))
                .hex();
    }
}
