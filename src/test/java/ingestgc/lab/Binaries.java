package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.tukaani.xz.XZInputStream;

/** The folder of PostgreSQL's programs: the installed ones, or else the build on the test class path. */
final class Binaries {
    static final Path FOLDER = unchecked(() -> Boolean.getBoolean("postgres.unpack")
            ? unpack()
            : installed().orElseGet(() -> unchecked(Binaries::unpack)));

    private Binaries() {}

    private static Optional<Path> installed() throws IOException {
        Path debian = Path.of("/usr/lib/postgresql");
        try (Stream<Path> versions = Files.isDirectory(debian) ? Files.list(debian) : Stream.of()) {
            return versions.map(version -> version.resolve("bin/initdb"))
                    .filter(Files::isExecutable)
                    .max(Comparator.naturalOrder())
                    .or(() -> Programs.find("initdb"))
                    .map(initdb -> unchecked(initdb::toRealPath).getParent());
        }
    }

    static Path unpack() throws IOException {
        String system = System.getProperty("os.name").startsWith("Mac") ? "darwin" : "linux";
        String processor = System.getProperty("os.arch").equals("aarch64") ? "arm_64" : "x86_64";
        // Programs cannot always be run from memory.
        Folder home = new Folder(Path.of(System.getProperty("java.io.tmpdir")));
        try (InputStream archive =
                        Binaries.class.getResourceAsStream("/postgres-" + system + "-" + processor + ".txz");
                TarArchiveInputStream tar = new TarArchiveInputStream(new XZInputStream(archive))) {
            for (TarArchiveEntry entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
                Path target = home.resolve(entry.getName());
                Files.createDirectories(target.getParent());
                if (entry.isSymbolicLink()) {
                    Files.createSymbolicLink(target, Path.of(entry.getLinkName()));
                } else if (entry.isFile()) {
                    Files.copy(tar, target);
                    Files.setPosixFilePermissions(target, PosixFilePermissions.fromString("rwxr-xr-x"));
                }
            }
        }

        return home.resolve("bin");
    }
}
