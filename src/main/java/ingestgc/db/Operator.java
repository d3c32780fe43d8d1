package ingestgc.db;

import static org.jooq.impl.DSL.val;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import org.jooq.Field;
import org.jooq.impl.DSL;

/** Identifies the user who is running this process and the machine on which it runs. */
public final class Operator {
    /**
     * A SQL expression that identifies who is running this process, in the form "user@machine as role". The value is
     * stored in the audit trail, and with each hold (an instruction not to delete certain jobs).
     */
    public static final Field<String> NAME =
            val(user() + "@" + machine() + " as ").concat(DSL.currentUser());

    private Operator() {}

    /**
     * Returns the name of the operating system user. If the user has no entry in {@code /etc/passwd}, as is common in a
     * container, returns "uid" followed by the numeric user id.
     */
    private static String user() {
        String name = System.getProperty("user.name");
        try {
            return name.equals("?") ? "uid" + Files.getAttribute(Path.of("/proc/self"), "unix:uid") : name;
        } catch (IOException notLinux) {
            return name;
        }
    }

    /**
     * Returns the host name of this machine. The name is read from the kernel or the environment, because
     * {@code InetAddress.getLocalHost} performs a DNS lookup that can stall.
     */
    public static String machine() {
        try {
            return Files.readString(Path.of("/proc/sys/kernel/hostname")).strip();
        } catch (IOException notLinux) {
            return Objects.requireNonNullElse(System.getenv("HOSTNAME"), "unknown");
        }
    }
}
