package ingestgc.db;

import static org.jooq.impl.DSL.val;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import org.jooq.Field;
import org.jooq.impl.DSL;

/** Who runs this process, and where. */
public final class Operator {
    /** As it is stored with a hold and in the audit trail: "user@machine as role". */
    public static final Field<String> NAME =
            val(user() + "@" + machine() + " as ").concat(DSL.currentUser());

    private Operator() {}

    /** Java has no name for a user without an entry in /etc/passwd, as in a container. */
    private static String user() {
        String name = System.getProperty("user.name");
        try {
            return name.equals("?") ? "uid" + Files.getAttribute(Path.of("/proc/self"), "unix:uid") : name;
        } catch (IOException notLinux) {
            return name;
        }
    }

    /** Asking Java would ask DNS, which can stall. */
    public static String machine() {
        try {
            return Files.readString(Path.of("/proc/sys/kernel/hostname")).strip();
        } catch (IOException notLinux) {
            return Objects.requireNonNullElse(System.getenv("HOSTNAME"), "unknown");
        }
    }
}
