package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;

/** Greets each client on loopback as it is told to: with an error, slowly, or by passing it on to PostgreSQL. */
public final class FakePooler implements AutoCloseable {
    private static final int SSL_REQUEST = 80_877_103;

    public interface Greeting {
        void greet(Socket client) throws IOException, InterruptedException;
    }

    private final ServerSocket listener = unchecked(() -> new ServerSocket(0, 50, InetAddress.getLoopbackAddress()));
    private volatile Greeting greeting;

    public FakePooler(Greeting first) {
        greeting = first;
        inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                inBackground(() -> {
                    try (client) {
                        greeting.greet(client);
                    }
                });
            }
        });
    }

    public int port() {
        return listener.getLocalPort();
    }

    public void fromNowOn(Greeting next) {
        greeting = next;
    }

    public static Greeting fatal(String state, String message) {
        return client -> fail(readStartup(client), state, message);
    }

    public static Greeting fatalAfterPassword(String state, String message) {
        return client -> {
            DataOutputStream out = readStartup(client);
            out.write(new byte[] {'R', 0, 0, 0, 8, 0, 0, 0, 3});
            DataInputStream in = new DataInputStream(client.getInputStream());
            in.readByte();
            in.skipNBytes(in.readInt() - 4);
            fail(out, state, message);
        };
    }

    public static Greeting silence() {
        return client -> client.getInputStream().readAllBytes();
    }

    /** Sends an endless message, a byte at a time, so that no single read times out. */
    public static Greeting trickle() {
        return client -> {
            DataOutputStream out = readStartup(client);
            out.writeByte('E');
            out.writeInt(20_000);
            for (int i = 0; i < 1_000; i++) {
                Thread.sleep(200);
                out.writeByte('x');
            }
        };
    }

    public static Greeting passOn(Postgres server, Duration after) {
        return client -> {
            Thread.sleep(after.toMillis());
            try (Socket upstream = new Socket(server.host, server.port)) {
                inBackground(() -> {
                    client.getInputStream().transferTo(upstream.getOutputStream());
                    upstream.shutdownOutput();
                });
                upstream.getInputStream().transferTo(client.getOutputStream());
            }
        };
    }

    /** Declines TLS on the way. */
    private static DataOutputStream readStartup(Socket client) throws IOException {
        DataInputStream in = new DataInputStream(client.getInputStream());
        int length = in.readInt();
        if (in.readInt() == SSL_REQUEST) {
            client.getOutputStream().write('N');
            return readStartup(client);
        }
        in.skipNBytes(length - 8);
        return new DataOutputStream(client.getOutputStream());
    }

    private static void fail(DataOutputStream out, String state, String message) throws IOException {
        byte[] fields = ("SFATAL\0C" + state + "\0M" + message + "\0\0").getBytes(UTF_8);
        out.writeByte('E');
        out.writeInt(fields.length + 4);
        out.write(fields);
    }

    private interface Work {
        void run() throws IOException, InterruptedException;
    }

    private static void inBackground(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException | InterruptedException e) {
                // The other side has gone, which is how all of this work ends.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
