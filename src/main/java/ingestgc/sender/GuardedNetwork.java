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

/** Applies the {@link AddressPolicy} to the address that is really connected to, however the URL spelled it. */
final class GuardedNetwork extends UnconnectedSockets implements Dns {
    private final AddressPolicy policy;
    private final Dns resolver;

    GuardedNetwork(AddressPolicy policy, Dns resolver) {
        this.policy = policy;
        this.resolver = resolver;
    }

    /** No connection was made, because the policy forbids the address. */
    static final class Forbidden extends UnknownHostException {
        Forbidden(InetAddress address) {
            super("forbidden address " + address.getHostAddress() + ": it is not public, and not in webhook-allow");
        }
    }

    /** A name with both kinds of address is reached at its permitted ones. */
    @Override
    public List<InetAddress> lookup(String name) throws UnknownHostException {
        List<InetAddress> all = resolver.lookup(name);
        List<InetAddress> permitted = all.stream().filter(policy::permits).toList();
        if (permitted.isEmpty()) {
            throw new Forbidden(all.get(0));
        }
        return permitted;
    }

    /** OkHttp does not resolve an IP literal, so the socket checks the address again. */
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
