package ingestgc;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.generated.IngestGc;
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
import org.jooq.Table;
import org.junit.jupiter.api.Test;

/**
 * Reads the source for statements that change our tables, whether they are in a file of SQL, in SQL text or in jOOQ's
 * DSL.
 */
class TableOwnershipTest {
    /** A DELETE "where false" only takes a lock. */
    private static final Pattern WRITE =
            Pattern.compile("(?:insert into|update|delete from) ingest_gc\\.(\\w++)(?! where false)"
                    + "|(?:insertInto|\\bupdate|deleteFrom|deleting)\\(\\s*(?:\\w+Table\\.|KNOWN_)?([A-Z_]+)\\b");

    /** The tables that have more than one writer. The transactions write what must commit with their change. */
    private static final Map<String, String> SHARED = Map.of(
            "batch", "collect.sql db restore.sql",
            "collected_job", "collect.sql erase restore.sql",
            "owner", "collect.sql erase",
            "event", "collect.sql outbox",
            "delivery", "collect.sql outbox",
            "lease", "lease schema");

    @Test
    void eachTableHasOneWriterOrTheOnesThatAreListed() throws IOException {
        Map<String, Set<String>> writers = new TreeMap<>();
        try (Stream<Path> source = Files.walk(Path.of("src/main/java"))) {
            for (Path file : Stream.concat(
                            source.filter(Files::isRegularFile),
                            Stream.of(Path.of("sql/collect.sql"), Path.of("sql/restore.sql")))
                    .toList()) {
                String writer = (file.startsWith("sql") ? file : file.getParent())
                        .getFileName()
                        .toString();
                WRITE.matcher(Files.readString(file))
                        .results()
                        .map(write -> write.group(1) != null
                                ? write.group(1)
                                : write.group(2)
                                        .replace("COLLECTED", "collected_job")
                                        .toLowerCase(Locale.ROOT))
                        .forEach(table -> writers.computeIfAbsent(table, first -> new TreeSet<>())
                                .add(writer));
            }
        }

        assertThat(writers.keySet())
                .containsExactlyInAnyOrderElementsOf(
                        IngestGc.INGEST_GC.tableStream().map(Table::getName).toList());
        writers.values().removeIf(own -> own.size() == 1);
        assertThat(writers.entrySet().stream()
                        .collect(toMap(Map.Entry::getKey, table -> String.join(" ", table.getValue()))))
                .isEqualTo(SHARED);
    }
}
