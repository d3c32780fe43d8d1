package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;

/** A temporary folder that a server may own. It goes, with any PostgreSQL in it, even if this JVM is killed. */
final class Folder implements AutoCloseable {
    /** It waits for the end of its input, which comes when we close it or die. */
    private static final String WATCHDOG = """
            trap '' INT TERM HUP; read -r _
            if pid=$(head -n 1 "$0/data/postmaster.pid") && kill -s QUIT "$pid"; then
                while [ -e "$0/data/postmaster.pid" ] && kill -0 "$pid"; do sleep 0.05; done
            fi
            rm -rf "$0"
            """;

    final Path path;

    private final Process watchdog;

    Folder() {
        this(parent());
    }

    Folder(Path parent) {
        path = unchecked(() -> Files.createTempDirectory(parent, "ingest-gc-"));
        watchdog = unchecked(() -> {
            Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwxr-xr-x"));
            if (Programs.ROOT) {
                Files.setAttribute(path, "unix:uid", 65534);
            }
            return new ProcessBuilder("sh", "-c", WATCHDOG, path.toString())
                    .redirectError(ProcessBuilder.Redirect.DISCARD)
                    .start();
        });
    }

    /** The tests make and drop a thousand databases, which is quicker in memory. The benchmark stays on disk. */
    private static Path parent() {
        File memory = new File("/dev/shm");
        return Boolean.getBoolean("inMemory") && memory.getUsableSpace() > 4L << 30
                ? memory.toPath()
                : Path.of(System.getProperty("java.io.tmpdir"));
    }

    Path resolve(String name) {
        return path.resolve(name);
    }

    @Override
    public void close() {
        unchecked(() -> {
            watchdog.getOutputStream().close();
            return watchdog.waitFor();
        });
    }
}
