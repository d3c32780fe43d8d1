package ingestgc;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.fixture.Installation;
import ingestgc.fixture.Jar;
import ingestgc.fixture.Result;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The archive as an operator installs it. */
@Tag("slow")
class ArchiveIT extends Scenario {
    @TempDir
    Path folder;

    private Path home;

    @BeforeEach
    void install() throws IOException {
        home = Installation.unpackInto(Files.createDirectory(folder.resolve("opt")));
        Files.createSymbolicLink(
                folder.resolve("link"),
                Path.of("opt").resolve(home.getFileName()).resolve("bin/ingest-gc"));
        environment.put("XDG_CACHE_HOME", "/dev/null");
        environment.put("JAVA_OPTS", "-Xlog:class+load:file=" + folder.resolve("classes"));
    }

    /** Sweeps one job, and returns the share of our own classes that came from the cache. */
    private double sweepThroughTheLink() {
        db.job("j" + System.nanoTime(), "n1");
        Result result = new Jar(List.of(folder.resolve("link").toString()), environment, "sweep", "--json")
                .await(60)
                .ok();

        assertThat(result.out()).hasLineCount(1);
        assertThat(result.outcome()).isEqualTo("exit 0, complete: 1 deleted, 0 skipped, 0 failed");
        assertThat(result.err().lines()).allMatch(line -> line.contains("Z INFO "));
        return shareFromTheCache();
    }

    /** The same for a command that is much quicker. */
    private double askForTheVersion() {
        Result result = new Jar(List.of(folder.resolve("link").toString()), environment, "--version")
                .await(60)
                .ok();

        assertThat(result.out() + result.err()).matches("ingest-gc [\\d.]+\n");
        return shareFromTheCache();
    }

    private double shareFromTheCache() {
        return read(folder.resolve("classes").toString())
                .lines()
                .filter(line -> line.contains("] ingestgc."))
                .mapToInt(line -> line.contains("shared objects file") ? 1 : 0)
                .average()
                .orElseThrow();
    }

    @Test
    void theLauncherUsesACacheOnlyWhileItIsCurrentAndPrivateAndNeverMentionsIt() throws IOException {
        Path cache = home.resolve("cache/classes.jsa");
        assertThat(sweepThroughTheLink())
                .as("if this has fallen, run mvn -q -Dlab=ClassList")
                .isGreaterThan(0.8);

        for (Path exposed : List.of(cache, cache.getParent(), home.getParent())) {
            Set<PosixFilePermission> before = Files.getPosixFilePermissions(exposed);
            Files.setPosixFilePermissions(exposed, PosixFilePermissions.fromString("rwxrwxr-x"));
            assertThat(askForTheVersion()).as("%s", exposed).isZero();
            Files.setPosixFilePermissions(exposed, before);
        }

        // A short list makes the second cache quickly.
        Files.writeString(home.resolve("classes.list"), "java/lang/Object\ningestgc/Main\n");
        byte[] start;
        try (InputStream in = Files.newInputStream(cache)) {
            start = in.readNBytes(1 << 20);
        }
        Files.delete(cache);
        Files.write(cache, start);
        assertThat(askForTheVersion())
                .as("a cache that was cut short is made again")
                .isPositive();

        Files.setLastModifiedTime(home.resolve("ingest-gc.jar"), FileTime.fromMillis(1_000_000));
        assertThat(askForTheVersion()).as("a replaced jar gets a new cache").isPositive();
    }

    @Test
    void itWorksFromAFolderWithASpaceAndWithoutAnyCache() throws IOException {
        Path moved = Files.move(home, folder.resolve("a folder"));
        Files.writeString(moved.resolve("cache"), "not a folder");

        Result result = new Jar(
                        List.of(moved.resolve("bin/ingest-gc").toString()),
                        environment,
                        "hold",
                        "o1",
                        "--reason",
                        "two  words *")
                .await(60);

        assertThat(result.ok().out()).contains(": two  words *\n");
    }

    @Test
    void itHasWhatTheManualNamesAndTheLicences() throws IOException {
        assertThat(Stream.of(
                        "sql/reader.sql",
                        "config/ingest-gc.yaml",
                        "ops/systemd/ingest-gc.service",
                        "docs/runbook.md",
                        "README.md"))
                .allMatch(file -> Files.exists(home.resolve(file)));
        assertThat(home.resolve("completion/ingest-gc")).content().contains("complete -F", "--min-age");
        try (FileSystem jar = FileSystems.newFileSystem(home.resolve("ingest-gc.jar"))) {
            for (Path root : List.of(home, jar.getPath("META-INF/ingest-gc"))) {
                assertThat(Files.readString(root.resolve("LICENSE"))).isEqualTo(read("LICENSE"));
                assertThat(Files.readString(root.resolve("THIRD-PARTY.txt")))
                        .contains("logback-core", "eclipse.org/legal", "Public Suffix List", "org.jooq:jooq")
                        .doesNotContain("junit");
            }
        }
    }

    @Test
    void aReleaseNeedsNoEditToTheManualOrTheDeploymentFiles() throws IOException {
        String version = home.getFileName().toString().replace("ingest-gc-", "");

        try (Stream<Path> files = Files.walk(home.resolve("ops"))) {
            assertThat(Stream.concat(files, Stream.of(home.resolve("README.md"), home.resolve("docs/guide.md"))))
                    .filteredOn(Files::isRegularFile)
                    .isNotEmpty()
                    .noneMatch(file -> read(file.toString()).contains(version));
        }
    }

    @Test
    void withoutALocaleTheLauncherKeepsAnArgumentAndTheBareJarRefusesIt() {
        String hold = " hold o1 --reason \"$(printf '\\350\\250\\264')\"";
        Map<String, String> noLocale = Map.of("DATABASE_URL", db.url(), "LC_ALL", "C");

        assertThat(new Jar(List.of("sh", "-c"), noLocale, Jar.JAVA + " -jar target/ingest-gc.jar" + hold)
                        .await(60)
                        .exit())
                .isEqualTo(2);
        new Jar(List.of("sh", "-c"), noLocale, Installation.launcher() + hold)
                .await(60)
                .ok();
        assertThat(db.sql("select reason from ingest_gc.hold")).containsExactly("訴");
    }

    @Test
    void aShimThatLeadsToAnotherJavaGetsANewCache() throws IOException {
        Files.writeString(home.resolve("classes.list"), "java/lang/Object\ningestgc/Main\n");
        Path shim = Files.createDirectories(folder.resolve("shim/bin")).resolve("java");
        Files.writeString(
                shim, "#!/bin/sh\n[ \"$1\" != -fullversion ] || echo \"$RELEASE\"\nexec " + Jar.JAVA + " \"$@\"\n");
        Files.setPosixFilePermissions(shim, PosixFilePermissions.fromString("rwxr-xr-x"));
        environment.put("JAVA_HOME", folder.resolve("shim").toString());
        List<FileTime> made = new ArrayList<>();
        for (String release : List.of("17", "17", "21")) {
            environment.put("RELEASE", release);
            assertThat(askForTheVersion()).isPositive();
            made.add(Files.getLastModifiedTime(home.resolve("cache/classes.jsa")));
        }

        assertThat(made.get(1)).isEqualTo(made.get(0)).isLessThan(made.get(2));
    }

    @Test
    void itStartsWithAnotherCollectorOrALargerHeap() {
        Map.of(
                        "JAVA_TOOL_OPTIONS",
                        "-XX:+UseG1GC",
                        "JAVA_OPTS",
                        "-Xms256m",
                        "JDK_JAVA_OPTIONS",
                        "-XX:+UseParallelGC -XX:InitialHeapSize=200m")
                .forEach((variable, options) -> assertThat(new Jar(
                                        List.of(Installation.launcher().toString()),
                                        Map.of(variable, options),
                                        "--version")
                                .await(60)
                                .ok()
                                .out())
                        .matches("ingest-gc [\\d.]+\n"));
    }
}
