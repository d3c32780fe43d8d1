package ingestgc.lab;

import static ingestgc.lab.Programs.unchecked;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The built archive, unpacked outside the checkout. */
public final class Installation {
    private static Path shared;

    private Installation() {}

    /** Returns the folder that has {@code bin}. */
    public static Path unpackInto(Path folder) {
        String name = "ingest-gc-" + Jar.run("", "--version").out().strip().replace("ingest-gc ", "");
        Programs.run(List.of(
                "tar",
                "-xzf",
                Path.of("target", name + ".tar.gz").toAbsolutePath().toString(),
                "-C",
                folder.toString()));
        return folder.resolve(name);
    }

    /** A launcher whose class-data cache has been made. */
    public static synchronized Path launcher() {
        if (shared == null) {
            Path folder = unchecked(() -> Files.createTempDirectory("ingest-gc-"));
            Runtime.getRuntime()
                    .addShutdownHook(new Thread(() -> Programs.run(List.of("rm", "-rf", folder.toString()))));
            shared = unpackInto(folder).resolve("bin/ingest-gc");
            Programs.run(List.of(shared.toString(), "--version"));
        }
        return shared;
    }
}
