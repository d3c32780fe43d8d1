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
            val(System.getProperty("user.name") + "@" + machine() + " as ").concat(DSL.currentUser());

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
