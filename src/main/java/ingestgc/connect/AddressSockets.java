package ingestgc.connect;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.UnknownHostException;
import java.util.List;

/**
 * A socket factory that chooses which IP address to connect to when the database's host name has several. By itself,
 * the JDBC driver would always use the first address. The driver still verifies the server's certificate against the
 * host name.
 */
public final class AddressSockets extends UnconnectedSockets {
    private final int addressIndex;

    /**
     * Creates a factory that connects to the host's IP address at position {@code addressIndex}, modulo the number of
     * addresses. The index is a string because the JDBC driver passes it from the {@code socketFactoryArg} property.
     */
    public AddressSockets(String addressIndex) {
        this.addressIndex = Integer.parseInt(addressIndex);
    }

    /**
     * Returns the largest number of IP addresses to which any one of {@code hosts} resolves. The result is at least 1.
     */
    static int maxAddressCount(List<InetSocketAddress> hosts) {
        int max = 1;
        for (InetSocketAddress host : hosts) {
            try {
                max = Math.max(max, InetAddress.getAllByName(host.getHostString()).length);
            } catch (UnknownHostException e) {
                // A host that cannot be resolved has no addresses to try.
            }
        }
        return max;
    }

    @Override
    public Socket createSocket() {
        return new Socket() {
            @Override
            public void connect(SocketAddress endpoint, int timeout) throws IOException {
                if (endpoint instanceof InetSocketAddress first && !first.isUnresolved()) {
                    InetAddress[] all = InetAddress.getAllByName(first.getHostString());
                    super.connect(new InetSocketAddress(all[addressIndex % all.length], first.getPort()), timeout);
                } else {
                    super.connect(endpoint, timeout);
                }
            }
        };
    }
}
