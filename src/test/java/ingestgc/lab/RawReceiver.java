package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** A customer's server on loopback that answers with exactly these bytes, which no proper HTTP server would send. */
public final class RawReceiver implements AutoCloseable {
    private final ServerSocket server = unchecked(() -> new ServerSocket(0, 1024, InetAddress.getLoopbackAddress()));
    private final Queue<String> bodies = new ConcurrentLinkedQueue<>();
    private final AtomicInteger connections = new AtomicInteger();

    /** It closes each connection, unannounced, after so many answers. */
    public RawReceiver(String answer, int answersPerConnection) {
        new Thread(() -> {
                    try {
                        while (true) {
                            Socket client = server.accept();
                            connections.incrementAndGet();
                            new Thread(() -> serve(client, answer, answersPerConnection)).start();
                        }
                    } catch (IOException expected) {
                        // The test has closed the server.
                    }
                })
                .start();
    }

    private void serve(Socket client, String answer, int times) {
        try (client) {
            BufferedReader in = new BufferedReader(new InputStreamReader(client.getInputStream(), ISO_8859_1));
            for (int i = 0; i < times; i++) {
                int length = 0;
                for (String line = in.readLine(); !"".equals(line); line = in.readLine()) {
                    if (line == null) {
                        return;
                    } else if (line.startsWith("Content-Length: ")) {
                        length = Integer.parseInt(line.replaceAll("\\D", ""));
                    }
                }
                StringBuilder body = new StringBuilder();
                while (body.length() < length) {
                    body.append((char) in.read());
                }
                bodies.add(body.toString());
                client.getOutputStream().write(answer.getBytes(ISO_8859_1));
            }
        } catch (IOException expected) {
            // The sender may hang up on an answer like this one.
        }
    }

    public String url() {
        return "http://127.0.0.1:" + server.getLocalPort() + "/";
    }

    public List<String> bodies() {
        return List.copyOf(bodies);
    }

    public int connections() {
        return connections.get();
    }

    @Override
    public void close() throws IOException {
        server.close();
    }
}
