package ingestgc.sender;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Plain functions of literal addresses: nothing here opens a socket or asks a resolver. */
class AddressPolicyTest {
    private static final AddressPolicy DEFAULT = new AddressPolicy(List.of());

    private static InetAddress address(String literal) throws UnknownHostException {
        return InetAddress.getByName(literal);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "0.0.0.0",
                "10.0.0.1",
                "100.64.0.0",
                "100.127.255.255",
                "127.9.9.9",
                "169.254.169.254",
                "172.16.0.0",
                "172.31.255.255",
                "192.0.0.192",
                "192.168.1.1",
                "198.19.0.1",
                "224.0.0.1",
                "255.255.255.255",
                "::",
                "::1",
                "fe80::1",
                "fd00:ec2::254",
                "fec0::1",
                "ff02::1",
                "::10.0.0.1",
                "64:ff9b::10.0.0.1",
                "64:ff9b:1::1",
                "2002:7f00:1::",
                "2001::1",
                "2001:db8::1"
            })
    void addressesThatAreNotPublicAreForbidden(String literal) throws UnknownHostException {
        assertThat(DEFAULT.permits(address(literal))).isFalse();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "1.1.1.1",
                "100.63.255.255",
                "100.128.0.0",
                "172.15.255.255",
                "172.32.0.0",
                "223.255.255.255",
                "2606:4700::1111",
                "64:ff9b::1.1.1.1",
                "2002:101:101::"
            })
    void publicAddressesArePermitted(String literal) throws UnknownHostException {
        assertThat(DEFAULT.permits(address(literal))).isTrue();
    }

    @Test
    void anIpv4AddressInsideIpv6IsJudgedAsItself() throws UnknownHostException {
        byte[] mapped = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, -1, 10, 1, 2, 3};
        InetAddress address = Inet6Address.getByAddress(null, mapped, 0);

        assertThat(DEFAULT.permits(address)).isFalse();
        assertThat(new AddressPolicy(List.of(AddressPolicy.range("10.1.0.0/16"))).permits(address))
                .isTrue();
    }

    @Test
    void anAllowedRangeOpensOnlyItselfAndANameKeepsItsPermittedAddresses() throws UnknownHostException {
        AddressPolicy policy =
                new AddressPolicy(List.of(AddressPolicy.range("10.1.2.3/16"), AddressPolicy.range("::1")));
        List<InetAddress> all =
                List.of(address("10.2.0.0"), address("10.1.255.255"), address("::1"), address("127.0.0.1"));

        assertThat(new GuardedNetwork(policy, name -> all).lookup("mixed.example"))
                .isEqualTo(all.subList(1, 3));
    }

    @ParameterizedTest
    @ValueSource(strings = {"*", "10.1", "010.0.0.0/8", "10.0.0.0/33", "10.0.0.256", "localhost", "::/129"})
    void aRangeThatIsNotPlainCidrIsRefused(String text) {
        assertThatThrownBy(() -> AddressPolicy.range(text)).hasMessageContaining("CIDR");
    }

    @Test
    void everySpellingOfANumericHostMeansTheSameAddress() {
        Random random = new Random(1);
        for (int i = 0; i < 500; i++) {
            long n = random.nextLong(1L << 32);
            Object[] octets = {n >> 24, n >> 16 & 255, n >> 8 & 255, n & 255};
            assertThat(List.of(
                            "" + n,
                            "0x%x".formatted(n),
                            "0%o.0%o.0%o.0%o".formatted(octets),
                            "0x%x.%d".formatted(n >> 24, n & 0xffffff)))
                    .map(AddressPolicy::canonicalHost)
                    .containsOnly("%d.%d.%d.%d".formatted(octets));
        }
        assertThat(AddressPolicy.canonicalHost("1.example")).isEqualTo("1.example");
    }
}
