package ingestgc.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** Finds and runs the servers and tools that the tests use. */
public final class Programs {
    static final boolean ROOT = System.getProperty("user.name").equals("root");

    private static final AtomicInteger NEXT_PORT = new AtomicInteger();

    private Programs() {}

    public static Optional<Path> find(String name) {
        return Stream.of((System.getenv("PATH") + File.pathSeparator + "/usr/sbin").split(File.pathSeparator, -1))
                .map(folder -> Path.of(folder, name))
                .filter(Files::isExecutable)
                .findFirst();
    }

    /** Runs a command to its end and returns what it printed; a failure throws with that. */
    public static String run(List<String> command) {
        return unchecked(() -> {
            Process process = new ProcessBuilder(command)
                    .directory(new File("/"))
                    .redirectErrorStream(true)
                    .start();
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            if (process.waitFor() != 0) {
                throw new IllegalStateException(command + " failed:\n" + output);
            }
            return output;
        });
    }

    /** Database servers refuse to run as root. */
    static List<String> unprivileged(String... command) {
        List<String> line = new ArrayList<>(
                ROOT ? List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups") : List.of());
        line.addAll(List.of(command));
        return line;
    }

    public static int freePort() {
        // A port from the ephemeral range could be taken by an outgoing connection before it is used, so each JVM has a
        // block below that.
        for (int tries = 0; tries < 200; tries++) {
            int port = 10_000 + (int) (ProcessHandle.current().pid() % 100) * 200 + NEXT_PORT.getAndIncrement() % 200;
            try (ServerSocket socket = new ServerSocket(port, 0, InetAddress.getLoopbackAddress())) {
                return socket.getLocalPort();
            } catch (IOException taken) {
                // The next one may be free.
            }
        }
        throw new IllegalStateException("no port is free");
    }

    public static String resource(String name) {
        try (InputStream in = Programs.class.getResourceAsStream("/" + name)) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void pause(long millis) {
        unchecked(() -> {
            Thread.sleep(millis);
            return null;
        });
    }

    public static <T> T unchecked(Callable<T> work) {
        try {
            return work.call();
        } catch (RuntimeException e) {
            throw e;
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }
}
