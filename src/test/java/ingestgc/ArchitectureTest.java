package ingestgc;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    private static final JavaClasses CLASSES = new ClassFileImporter().importPath("target/classes");

    @Test
    void eachPackageUsesOnlyThoseBelowIt() {
        String[] layers = Stream.of(
                        "",
                        ".cli",
                        ".output",
                        ".settings",
                        ".schedule",
                        ".metrics",
                        ".inspect",
                        ".run",
                        ".reconcile",
                        ".erase",
                        ".restore",
                        ".history",
                        ".sweep",
                        ".batch",
                        ".watch",
                        ".dispatch",
                        ".outbox",
                        ".sender",
                        ".rule",
                        ".hold",
                        ".lease",
                        ".safety",
                        ".host",
                        ".audit",
                        ".schema",
                        ".db",
                        ".connect",
                        ".generated",
                        ".input",
                        ".time")
                .map(name -> "ingestgc" + name)
                .toArray(String[]::new);

        noClasses().should().resideOutsideOfPackages(layers).check(CLASSES);
        for (int i = 1; i < layers.length; i++) {
            noClasses()
                    .that()
                    .resideInAPackage(layers[i])
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(Arrays.copyOf(layers, i))
                    .check(CLASSES);
        }
    }

    @Test
    void onlyJooqBindsValuesAndReadsRows() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .haveNameMatching("java\\.sql\\.\\w*(Statement|ResultSet)")
                .check(CLASSES);
    }
}
