package ingestgc;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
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
                        ".archive",
                        ".sweep",
                        ".watch",
                        ".rule",
                        ".webhook",
                        ".hold",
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
        JavaClasses classes = new ClassFileImporter()
                .withImportOption(new ImportOption.DoNotIncludeTests())
                .importPackages("ingestgc");

        noClasses().should().resideOutsideOfPackages(layers).check(classes);
        for (int i = 1; i < layers.length; i++) {
            noClasses()
                    .that()
                    .resideInAPackage(layers[i])
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(Arrays.copyOf(layers, i))
                    .check(classes);
        }
    }

    @Test
    void onlyJooqBindsValuesAndReadsRows() {
        noClasses()
                .should()
                .dependOnClassesThat()
                .areAssignableTo(Statement.class)
                .orShould()
                .dependOnClassesThat()
                .areAssignableTo(ResultSet.class)
                .check(new ClassFileImporter()
                        .withImportOption(new ImportOption.DoNotIncludeTests())
                        .importPackages("ingestgc"));
    }
}
