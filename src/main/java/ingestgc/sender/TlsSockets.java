package ingestgc.sender;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.List;
import javax.net.ssl.SNIServerName;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.StandardConstants;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/**
 * A TLS socket factory that always sends the host name to the server through Server Name Indication (SNI). By default,
 * Java omits a name that it considers invalid, such as one with an underscore, and a shared server then presents the
 * wrong certificate. OkHttp still verifies that the certificate matches the host.
 */
final class TlsSockets extends SSLSocketFactory {
    private final X509TrustManager trust;
    private final SSLSocketFactory standard;

    TlsSockets() {
        try {
            TrustManagerFactory authorities =
                    TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            authorities.init((KeyStore) null);
            trust = (X509TrustManager) authorities.getTrustManagers()[0];
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, authorities.getTrustManagers(), null);
            standard = context.getSocketFactory();
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    X509TrustManager trust() {
        return trust;
    }

    @Override
    public Socket createSocket(Socket plain, String host, int port, boolean autoClose) throws IOException {
        SSLSocket socket = (SSLSocket) standard.createSocket(plain, host, port, autoClose);
        // RFC 6066 does not allow an IP address or a trailing dot in the server name.
        if (!host.matches("[\\d.]+|.*:.*")) {
            byte[] name = host.replaceFirst("\\.$", "").getBytes(US_ASCII);
            SSLParameters parameters = socket.getSSLParameters();
            parameters.setServerNames(List.of(new SNIServerName(StandardConstants.SNI_HOST_NAME, name) {}));
            socket.setSSLParameters(parameters);
        }
        return socket;
    }

    @Override
    public String[] getDefaultCipherSuites() {
        return standard.getDefaultCipherSuites();
    }

    @Override
    public String[] getSupportedCipherSuites() {
        return standard.getSupportedCipherSuites();
    }

    // The following overloads would open a connection without checking the address policy. OkHttp does not use them.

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
