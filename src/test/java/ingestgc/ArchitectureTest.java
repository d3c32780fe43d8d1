package ingestgc;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static ingestgc.fixture.Programs.unchecked;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final JavaClasses CLASSES = new ClassFileImporter().importPath("target/classes");

    /** The groups of the architecture page, from the bottom, each with its packages. */
    private static List<List<String>> groups() throws IOException {
        String page = Files.readString(Path.of("docs/architecture.md"));
        return page.substring(page.indexOf("| Group, from the bottom"))
                .lines()
                .skip(2)
                .takeWhile(row -> row.startsWith("|"))
                .map(row -> Pattern.compile("`(\\w+)`")
                        .matcher(row)
                        .results()
                        .map(name -> "ingestgc." + name.group(1))
                        .toList())
                .toList();
    }

    @Test
    void noImportRunsUpwardsBetweenTheGroupsOfTheArchitecturePage() throws IOException {
        List<List<String>> groups = groups();
        List<String> all = groups.stream().flatMap(List::stream).toList();

        assertThat(groups).hasSize(8);
        assertThat(new File("src/main/java/ingestgc").listFiles(File::isDirectory))
                .extracting(folder -> "ingestgc." + folder.getName())
                .containsExactlyInAnyOrderElementsOf(all);
        for (List<String> group : groups.subList(0, groups.size() - 1)) {
            List<String> above = all.subList(all.indexOf(group.get(group.size() - 1)) + 1, all.size());
            noClasses()
                    .that()
                    .resideInAnyPackage(group.toArray(String[]::new))
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(above.toArray(String[]::new))
                    .check(CLASSES);
        }
    }

    @Test
    void noLineIsWiderThan120Columns() throws IOException {
        for (String folder : List.of("src/main/java", "src/test/java", "sql")) {
            try (Stream<Path> files = Files.walk(Path.of(folder))) {
                // The formatter leaves text blocks alone. A migration that has landed may not change.
                assertThat(files.filter(file -> file.getFileName().toString().matches("\\D.*\\.(java|sql)"))
                                .flatMap(file -> unchecked(() -> Files.readAllLines(file)).stream()
                                        .filter(line -> line.length() > 120)
                                        .map(line -> file + ": " + line.strip())))
                        .isEmpty();
            }
        }
    }

    @Test
    void noPackagesDependOnEachOtherInACircle() {
        slices().matching("ingestgc.(*)..").should().beFreeOfCycles().check(CLASSES);
    }

    @Test
    void onlyJooqBindsValuesAndReadsRows() {
        noClasses()
                .that()
                .haveNameNotMatching(".*\\.PlainColumns.*")
                .should()
                .dependOnClassesThat()
                .haveNameMatching("java\\.sql\\.\\w*(Statement|ResultSet)")
                .check(CLASSES);
    }
}
