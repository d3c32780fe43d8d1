package ingestgc.schema;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.lab.GenerateTables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GeneratedTablesTest extends Scenario {
    @Test
    void theTableClassesAreThoseOfTheMigratedSchema(@TempDir Path folder) throws IOException {
        cli("migrate").ok();

        GenerateTables.generate(db, folder);

        assertThat(files(GenerateTables.FOLDER))
                .as("run mvn -q -Dlab=GenerateTables")
                .isNotEmpty()
                .isEqualTo(files(folder));
    }

    private static Map<Path, String> files(Path root) throws IOException {
        try (Stream<Path> all = Files.walk(root)) {
            return all.filter(Files::isRegularFile).collect(toMap(root::relativize, file -> read(file.toString())));
        }
    }
}
