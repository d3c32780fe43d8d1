package ingestgc.host;

import java.util.List;
import java.util.Locale;

/** The host's kinds of id. Its API shows each with a prefix that is not stored, and operators paste either form. */
public enum Ids {
    JOB("job_"),
    NAMESPACE("ns_"),
    ORGANIZATION("org_");

    private final String prefix;

    Ids(String prefix) {
        this.prefix = prefix;
    }

    /** The stored ids that this text may mean, the exact one first. */
    public List<String> spellings(String typed) {
        return typed.startsWith(prefix) ? List.of(typed, typed.substring(prefix.length())) : List.of(typed);
    }

    /** SQL for the id in this column as the host's API shows it. */
    public String shown(String column) {
        return "case when starts_with(%1$s, '%2$s') then %1$s else '%2$s' || %1$s end".formatted(column, prefix);
    }

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
