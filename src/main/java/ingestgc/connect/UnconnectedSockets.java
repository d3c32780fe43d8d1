package ingestgc.connect;

import java.net.InetAddress;
import java.net.Socket;
import javax.net.SocketFactory;

/**
 * A base class for socket factories that create only unconnected sockets. This is sufficient for OkHttp and the JDBC
 * driver, which connect their sockets themselves.
 */
public abstract class UnconnectedSockets extends SocketFactory {
    @Override
    public Socket createSocket(String host, int port) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Socket createSocket(String host, int port, InetAddress local, int localPort) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Socket createSocket(InetAddress host, int port) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Socket createSocket(InetAddress host, int port, InetAddress local, int localPort) {
        throw new UnsupportedOperationException();
    }
}
