package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.testcontainers.postgresql.PostgreSQLContainer;
import org.testcontainers.utility.DockerImageName;

/** A throwaway PostgreSQL server on loopback. It is gone when it is closed, or when the JVM exits. */
public final class Postgres implements AutoCloseable {
    /** It has every character that a URL must treat with care. */
    public static final String PASSWORD = "s3cr3t@p+ss/w0rd";

    /** For a server whose databases are small, and live for a second each. */
    private static final String QUICK =
            "-c fsync=off -c full_page_writes=off -c autovacuum=off -c jit=off -c shared_buffers=32MB -c wal_init_zero=off";

    private static final Map<String, Folder> CLUSTERS = new HashMap<>();
    private static Postgres shared;

    final String host;
    public final int port;
    private final Folder home;
    private final String options;
    private Path programs = Binaries.FOLDER;

    private Postgres(String host, int port, Folder home, String options) {
        this.host = host;
        this.port = port;
        this.home = home;
        this.options = options;
    }

    /** The server of most tests. With {@code -Dpostgres.image=postgres:17} it is a container. */
    public static synchronized Postgres shared() {
        String image = System.getProperty("postgres.image");
        if (shared == null && image != null) {
            PostgreSQLContainer container = new PostgreSQLContainer(
                            DockerImageName.parse(image).asCompatibleSubstituteFor("postgres"))
                    .withUsername("postgres")
                    .withPassword(PASSWORD);
            container.start();
            shared = new Postgres(container.getHost(), container.getFirstMappedPort(), null, "");
        } else if (shared == null) {
            // SCRAM is slow on purpose, and most tests log in many times.
            shared = start(QUICK + " -c password_encryption=md5", Binaries.FOLDER, "md5");
        }
        return shared;
    }

    static synchronized boolean isShared(Postgres server) {
        return server.equals(shared);
    }

    /** A server of one's own, to stop, crash or copy. */
    public static Postgres start(String options) {
        return start(options, Binaries.FOLDER);
    }

    static Postgres start(String options, Path programs) {
        return start(options, programs, "scram-sha-256");
    }

    private static Postgres start(String options, Path programs, String authentication) {
        Postgres server = fresh(options);
        server.programs = programs;
        Programs.run(Programs.unprivileged(
                "cp", "-Rp", cluster(programs, authentication).toString(), server.home.path.toString()));
        server.up();
        return server;
    }

    /** The result of initdb, which is much slower than copying that. So servers are like those made from one image. */
    private static synchronized Path cluster(Path programs, String authentication) {
        return CLUSTERS.computeIfAbsent(programs + authentication, key -> {
                    Postgres image = fresh("");
                    image.programs = programs;
                    Path password = unchecked(() -> Files.writeString(image.home.resolve("password"), PASSWORD));
                    image.tool(
                            "initdb",
                            "--no-sync",
                            "-Upostgres",
                            "-A" + authentication,
                            "--pwfile=" + password,
                            "-EUTF8",
                            "--locale=C");
                    return image.home;
                })
                .resolve("data");
    }

    private static Postgres fresh(String options) {
        return new Postgres("127.0.0.1", Programs.freePort(), new Folder(), options);
    }

    public void up() {
        String settings = "-p " + port + " -c listen_addresses=127.0.0.1 -c unix_socket_directories= " + options;
        tool("pg_ctl", "start", "-w", "-l", home.resolve("log").toString(), "-o", settings);
    }

    /** The mode is "fast" for a clean stop, or "immediate" for a crash. */
    public void down(String mode) {
        tool("pg_ctl", "stop", "-w", "-m", mode);
    }

    /** A streaming replica, made from a cold copy. */
    public Postgres standby() {
        Postgres standby = fresh(options);
        down("fast");
        Programs.run(Programs.unprivileged("cp", "-Rp", home.resolve("data").toString(), standby.home.path.toString()));
        up();
        standby.write("standby.signal", "");
        standby.write(
                "postgresql.auto.conf",
                "primary_conninfo = 'host=127.0.0.1 port=" + port + " user=postgres password=" + PASSWORD + "'\n");
        standby.up();
        return standby;
    }

    /** Writes a file in the data folder, as the server's user and for it alone. */
    public void write(String name, String text) {
        Path source = unchecked(() -> Files.writeString(home.resolve("upload"), text));
        Programs.run(Programs.unprivileged(
                "install",
                "-m600",
                source.toString(),
                home.resolve("data/" + name).toString()));
    }

    public String log() {
        return unchecked(() -> Files.readString(home.resolve("log")));
    }

    /** Linux adds a process's time to its parent's fields 16 and 17 when it ends, in hundredths of a second. */
    long cpuMillisOfEndedSessions() {
        return unchecked(() -> {
            String pid = Files.readAllLines(home.resolve("data/postmaster.pid")).get(0);
            String[] fields = Files.readString(Path.of("/proc", pid, "stat")).split(" ", -1);
            return 10 * (Long.parseLong(fields[15]) + Long.parseLong(fields[16]));
        });
    }

    private void tool(String name, String... arguments) {
        List<String> command = Programs.unprivileged(
                programs.resolve(name).toString(), "-D", home.resolve("data").toString());
        command.addAll(List.of(arguments));
        Programs.run(command);
    }

    @Override
    public void close() {
        home.close();
    }
}
