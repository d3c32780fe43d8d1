package ingestgc;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Reads the source for statements that change our tables, whether they are SQL text or written in jOOQ's DSL. */
class TableOwnershipTest {
    private static final Pattern WRITE = Pattern.compile(
            "(?:insert into|update|delete from) ingest_gc\\.(\\w+)|(?:insertInto|\\bupdate|deleteFrom|deleting)\\(\\s*(?:\\w+Table\\.|KNOWN_)?([A-Z]+)\\b");

    /** These three change several tables in one piece of SQL: the two transactions, and the first rows of a new schema. */
    private static final Set<String> EXCEPTIONS =
            Set.of("DeleteTransaction.java", "RestoreTransaction.java", "Migrations.java");

    @Test
    void eachTableIsChangedByOnePackage() throws IOException {
        Map<String, Set<String>> writers = new TreeMap<>();
        try (Stream<Path> files = Files.walk(Path.of("src/main/java"))) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                if (!EXCEPTIONS.contains(file.getFileName().toString())) {
                    WRITE.matcher(Files.readString(file))
                            .results()
                            .map(write -> write.group(1) != null
                                    ? write.group(1)
                                    : write.group(2).toLowerCase(Locale.ROOT))
                            .forEach(table -> writers.computeIfAbsent(table, first -> new TreeSet<>())
                                    .add(file.getParent().getFileName().toString()));
                }
            }
        }

        assertThat(writers)
                .containsKeys("lease", "delivery", "copy", "hold", "owner", "run")
                .allSatisfy((table, packages) -> assertThat(packages).as(table).hasSize(1));
    }
}
