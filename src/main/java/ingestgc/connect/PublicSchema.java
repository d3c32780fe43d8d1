package ingestgc.connect;

import java.util.regex.Pattern;

/** Every statement names the schema {@code public}, so a URL that is meant for another would delete the wrong jobs. */
final class PublicSchema {
    /** In {@code options}, a space ends a value unless a backslash comes before it. */
    private static final Pattern OPTION = Pattern.compile("(?i)search[_-]path=((?:\\\\.|\\S)*+)");
    /** PostgreSQL's default path puts {@code "$user"} first. What follows {@code public} cannot hide its tables. */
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
            throw DatabaseUrl.bad(
                    "the parameter " + parameter + (parameter.equals("options") ? ", or else PGOPTIONS," : "")
                            + " points at another schema, and ingest-gc works only"
                            + " in public; if the jobs to collect are in public, take that schema out of the URL");
        }
    }

    private static boolean leadsToPublic(String searchPath) {
        return PUBLIC_FIRST.matcher(searchPath).matches();
    }
}
