package ingestgc.settings;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import ingestgc.input.UsageException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConfigFileTest {
    @TempDir
    private Path folder;

    private Path file(String yaml) throws IOException {
        return Files.writeString(folder.resolve("gc.yaml"), yaml);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "\n\n", " \t\r\n", "\uFEFF", "\uFEFF\r\n", "\u00a0"})
    void aFileWithNothingInItIsRefused(String yaml) {
        assertThatThrownBy(() -> entries(file(yaml)))
                .isInstanceOf(UsageException.class)
                .hasMessageContaining("it is empty");
    }

    @Test
    void aFileOf200MegabytesIsRefused() throws IOException {
        Path file = file("grace: 1h\n");
        try (RandomAccessFile sparse = new RandomAccessFile(file.toFile(), "rw")) {
            sparse.setLength(200_000_000);
        }

        assertThatThrownBy(() -> entries(file))
                .isInstanceOf(UsageException.class)
                .hasMessageEndingWith("it is larger than 5 MB");
    }

    static Stream<Arguments> excesses() {
        String deep = "nested more than 10 levels deep";
        String many = "more than 150000 keys and values";
        return Stream.of(
                argumentSet("nested lists", "namespace: " + "[".repeat(20_000) + "]".repeat(20_000), deep),
                argumentSet("nested block lists", "namespace:\n" + "- ".repeat(20_000) + "a", deep),
                argumentSet("nested mappings", "{a: ".repeat(20_000), deep),
                argumentSet("a long list", "namespace: [" + "a,".repeat(150_000) + "a]", many),
                argumentSet("a long list in one value", "namespace: " + "a,".repeat(150_000) + "a", many),
                argumentSet(
                        "a list and its alias", "namespace: &a [" + "a,".repeat(80_000) + "a]\norganization: *a", many),
                argumentSet(
                        "a large alias repeated",
                        "namespace: [&a " + "x".repeat(1_000_000) + ", *a".repeat(10_000) + "]",
                        "line 1: with its aliases expanded, it is larger than 5 MB"),
                argumentSet(
                        "many anchors",
                        IntStream.range(0, 1_001)
                                .mapToObj("- &a%d x\n"::formatted)
                                .collect(joining()),
                        "more than 1000 anchors"),
                argumentSet("many tags", "namespace: [" + "!t a,".repeat(80_000) + "a]", many),
                argumentSet("a long key", "? " + "x".repeat(2_000) + "\n: 1", "the key is far too long"));
    }

    @ParameterizedTest
    @MethodSource("excesses")
    void whatWouldFillTheHeapOrTheStackIsRefusedWithItsLimit(String yaml, String limit) {
        assertThatThrownBy(() -> entries(file(yaml)))
                .isInstanceOf(UsageException.class)
                .hasMessageEndingWith(limit);
    }

    @Test
    void aHundredThousandExcludedIdsAreRead() throws IOException {
        List<String> ids =
                IntStream.range(0, 100_000).mapToObj("ns_%025d"::formatted).toList();
        Path file = file(
                ids.stream().map("    - \"%s\"\r\n"::formatted).collect(joining("", "exclude-namespace:\r\n", "")));

        assertThat(new Settings(Map.of(), Map.of(), file).get(Setting.EXCLUDE_NAMESPACE))
                .isEqualTo(ids);
    }

    @Test
    void anAliasStandsForItsValue() throws IOException {
        Path file = file("grace: &g 2h\ngrace-failed: *g\nnamespace: &n [a, b]\nexclude-namespace: *n");

        assertThat(entries(file)).map(Entry::text).containsExactly("2h", "2h", "a,b", "a,b");
    }

    private static List<Entry> entries(Path file) {
        return ConfigFile.read(file).stream().map(Supplier::get).toList();
    }

    @ParameterizedTest
    @ValueSource(strings = {"* * * * *", "*/15 * * * *"})
    void anUnquotedScheduleIsToldThatItNeedsQuotes(String schedule) {
        assertThatThrownBy(() -> entries(file("schedule: " + schedule))).hasMessageContaining("needs quotes");
    }

    @Test
    void aFileWithFarTooManyKeysIsRefusedForItsFirstBadOne() {
        assertThatThrownBy(() -> entries(file("grace: 1h\n".repeat(70_000))))
                .hasMessageContaining("duplicate key grace");
    }
}
