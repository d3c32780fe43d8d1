package ingestgc.db;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;

/** Who runs this process, and where. */
public final class Operator {
    /** As it is stored with a hold and in the audit trail: "user@machine as role". */
    public static final Sql NAME =
            Sql.of("{user} || ' as ' || current_user").with("user", System.getProperty("user.name") + "@" + machine());

    private Operator() {}

    /** Asking Java would ask DNS, which can stall. */
    public static String machine() {
        try {
            return Files.readString(Path.of("/proc/sys/kernel/hostname")).strip();
        } catch (IOException notLinux) {
            return Objects.requireNonNullElse(System.getenv("HOSTNAME"), "unknown");
        }
    }
}
