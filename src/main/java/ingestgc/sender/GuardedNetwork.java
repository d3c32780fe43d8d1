package ingestgc.sender;

import ingestgc.connect.UnconnectedSockets;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.UnknownHostException;
import java.util.List;
import okhttp3.Dns;

/**
 * A DNS resolver and socket factory that enforces the {@link AddressPolicy}. The policy is applied to the IP address
 * that is actually connected to, regardless of how the URL wrote the host.
 */
final class GuardedNetwork extends UnconnectedSockets implements Dns {
    private final AddressPolicy policy;
    private final Dns resolver;

    GuardedNetwork(AddressPolicy policy, Dns resolver) {
        this.policy = policy;
        this.resolver = resolver;
    }

    /** Thrown instead of connecting when the {@link AddressPolicy} forbids the address. */
    static final class Forbidden extends UnknownHostException {
        Forbidden(InetAddress address) {
            super("forbidden address " + address.getHostAddress() + ": it is not public, and not in webhook-allow");
        }
    }

    /**
     * Resolves a host name, and returns only the addresses that the policy permits.
     *
     * @throws Forbidden if none of the host's addresses is permitted
     */
    @Override
    public List<InetAddress> lookup(String name) throws UnknownHostException {
        List<InetAddress> all = resolver.lookup(name);
        List<InetAddress> permitted = all.stream().filter(policy::permits).toList();
        if (permitted.isEmpty()) {
            throw new Forbidden(all.get(0));
        }
        return permitted;
    }

    /**
     * Returns a socket that refuses to connect to an address that the policy forbids. This check is needed in addition
     * to {@link #lookup}, because OkHttp does not pass an IP literal to the resolver.
     */
    @Override
    public Socket createSocket() {
        return new Socket(Proxy.NO_PROXY) {
            @Override
            public void connect(SocketAddress endpoint, int timeout) throws IOException {
                InetAddress address = ((InetSocketAddress) endpoint).getAddress();
                if (!policy.permits(address)) {
                    throw new Forbidden(address);
                }
                setTcpNoDelay(true);
                super.connect(endpoint, timeout);
            }
        };
    }
}
