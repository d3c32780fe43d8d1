package ingestgc.connect;

import java.net.InetAddress;
import java.net.Socket;
import javax.net.SocketFactory;

/** A factory for a client that connects its sockets itself, as OkHttp and the driver do. */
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
