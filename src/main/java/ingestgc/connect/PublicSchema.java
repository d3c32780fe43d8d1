package ingestgc.connect;

import java.util.regex.Pattern;

/**
 * Rejects a database URL that selects a schema other than {@code public}. ingest-gc always accesses Agentset's tables
 * in {@code public}. With such a URL, it would delete jobs there instead of in the schema that the user intended.
 */
final class PublicSchema {
    /**
     * Matches a {@code search_path} setting within the {@code options} parameter, and captures its value. The value
     * ends at the first space that is not escaped with a backslash.
     */
    private static final Pattern OPTION = Pattern.compile("(?i)search[_-]path=((?:\\\\.|\\S)*+)");
    /**
     * Matches a PostgreSQL search path whose first schema is {@code public}, ignoring {@code "$user"} and
     * {@code pg_catalog}. {@code "$user"} is allowed because the default path starts with it. Any schemas may follow
     * {@code public}, because its tables are found before theirs.
     */
    private static final Pattern PUBLIC_FIRST = Pattern.compile(
            "\\s*(?:(?:\"\\$user\"|\\$user|pg_catalog)\\s*,\\s*)*(?:(?i:public)|\"public\")\\s*(?:,.*)?");

    private PublicSchema() {}

    static void check(String parameter, String value) {
        boolean isPublic = switch (parameter) {
            case "schema" -> value.equals("public");
            case "currentSchema", "search_path" -> leadsToPublic(value);
            case "options" ->
                OPTION.matcher(value)
                        .results()
                        .allMatch(path -> leadsToPublic(path.group(1).replace("\\", "")));
            default -> true;
        };
        if (!isPublic && !value.isEmpty()) {
            throw DatabaseUrl.bad("the parameter " + parameter + (parameter.equals("options") ? " (or PGOPTIONS)" : "")
                    + " points at another schema, but ingest-gc works only in the schema public; if the jobs"
                    + " to collect are in public, remove the other schema from the URL");
        }
    }

    private static boolean leadsToPublic(String searchPath) {
        return PUBLIC_FIRST.matcher(searchPath).matches();
    }
}
