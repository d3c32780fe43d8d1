package ingestgc.sender;

import inet.ipaddr.IPAddress;
import inet.ipaddr.IPAddressString;
import inet.ipaddr.ipv4.IPv4Address;
import inet.ipaddr.ipv6.IPv6Address;
import java.net.InetAddress;
import java.util.List;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Decides which IP addresses a webhook may be sent to. Public addresses are permitted, as are the ranges in the
 * {@code webhook-allow} setting.
 */
public record AddressPolicy(List<IPAddress> allowed) {
    private static final Pattern NUMERIC_HOST = Pattern.compile("((0x[0-9a-f]+|\\d+)\\.){0,3}(0x[0-9a-f]+|\\d+)\\.?");

    /** Holds the well-known address ranges, so that they are not parsed until the first webhook is sent. */
    private static final class Ranges {
        /**
         * The global unicast range, which contains all public IPv6 addresses. Loopback, link-local, unique-local and
         * multicast addresses are outside it.
         */
        static final IPAddress GLOBAL_V6 = range("2000::/3");

        static final IPAddress SIX_TO_FOUR = range("2002::/16");
        static final IPAddress NAT64 = range("64:ff9b::/96");
        static final List<IPAddress> SPECIAL = Stream.of(
                        "0.0.0.0/8", // this network
                        "10.0.0.0/8",
                        "100.64.0.0/10", // carrier-grade NAT
                        "127.0.0.0/8",
                        "168.63.129.16/32", // Azure's host services, reachable only from within Azure
                        "169.254.0.0/16", // link-local, including cloud metadata services
                        "172.16.0.0/12",
                        "192.0.0.0/24", // protocol assignments
                        "192.0.2.0/24", // documentation
                        "192.88.99.0/24", // 6to4 relays
                        "192.168.0.0/16",
                        "198.18.0.0/15", // benchmarking
                        "198.51.100.0/24", // documentation
                        "203.0.113.0/24", // documentation
                        "224.0.0.0/3", // multicast, reserved and broadcast
                        "2001::/23", // protocol assignments, including Teredo
                        "2001:db8::/32", // documentation
                        "3fff::/20") // documentation
                .map(AddressPolicy::range)
                .toList();
    }

    /** Parses a CIDR range or a single IP address. */
    public static IPAddress range(String text) {
        // Reject forms such as "10.1", "010.0.0.0" and "*". The library accepts them, but they are ambiguous.
        boolean plain = text.matches("((0|[1-9]\\d*)(\\.(0|[1-9]\\d*)){3}|[\\p{XDigit}.]*:[\\p{XDigit}:.]+)(/\\d+)?");
        IPAddress address = plain ? new IPAddressString(text).getAddress() : null;
        if (address == null) {
            throw new IllegalArgumentException("expected CIDR ranges such as 10.1.0.0/16 or ::1/128");
        }
        return address.toPrefixBlock();
    }

    boolean permits(InetAddress address) {
        byte[] bytes = address.getAddress();
        return permits(bytes.length == 4 ? new IPv4Address(bytes) : new IPv6Address(bytes));
    }

    private boolean permits(IPAddress address) {
        if (allowed.stream().anyMatch(range -> range.contains(address))) {
            return true;
        }
        if (address instanceof IPv6Address v6) {
            if (v6.isIPv4Mapped() || Ranges.NAT64.contains(v6)) {
                return permits(v6.getEmbeddedIPv4Address());
            }
            if (Ranges.SIX_TO_FOUR.contains(v6)) {
                return permits(v6.getEmbeddedIPv4Address(2));
            }
            if (!Ranges.GLOBAL_V6.contains(v6)) {
                return false;
            }
        }
        return Ranges.SPECIAL.stream().noneMatch(range -> range.contains(address));
    }

    /**
     * Converts a numeric host such as {@code 0x7f.1} or {@code 0177.0.0.1} to dotted decimal form, interpreting it as
     * browsers and Agentset's HTTP client do. Any other host is returned unchanged. Without this conversion, Java would
     * treat some numeric hosts as names, and would read octal numbers as decimal.
     *
     * @throws NumberFormatException if the host is numeric but is not a valid IPv4 address
     */
    static String canonicalHost(String host) {
        if (!NUMERIC_HOST.matcher(host).matches()) {
            return host;
        }
        List<Long> parts =
                Pattern.compile("\\.").splitAsStream(host).map(Long::decode).toList();
        long address = 0;
        for (int i = 0; i < parts.size(); i++) {
            int bits = i < parts.size() - 1 ? 8 : 32 - 8 * i;
            if (parts.get(i) >>> bits != 0) {
                throw new NumberFormatException(host);
            }
            address = address << bits | parts.get(i);
        }
        StringJoiner dotted = new StringJoiner(".");
        for (int shift = 24; shift >= 0; shift -= 8) {
            dotted.add(Long.toString(address >> shift & 255));
        }
        return dotted.toString();
    }
}
