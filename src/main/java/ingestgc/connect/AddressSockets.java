package ingestgc.connect;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.UnknownHostException;
import java.util.List;

/**
 * Connects to one of a name's several addresses, where the driver would always take the first. The driver still has the
 * name, and checks the certificate against that.
 */
public final class AddressSockets extends UnconnectedSockets {
    private final int turn;

    /** The driver passes on the text of a number, which says which address to take. */
    public AddressSockets(String turn) {
        this.turn = Integer.parseInt(turn);
    }

    /** The most addresses that any of these hosts has. */
    static int maxAddressCount(List<InetSocketAddress> hosts) {
        int max = 1;
        for (InetSocketAddress host : hosts) {
            try {
                max = Math.max(max, InetAddress.getAllByName(host.getHostString()).length);
            } catch (UnknownHostException e) {
                // It has none to try.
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
                    super.connect(new InetSocketAddress(all[turn % all.length], first.getPort()), timeout);
                } else {
                    super.connect(endpoint, timeout);
                }
            }
        };
    }
}
