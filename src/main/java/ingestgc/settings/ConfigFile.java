package ingestgc.settings;

import static java.util.stream.Collectors.joining;

import ingestgc.input.UsageException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.api.YamlUnicodeReader;
import org.snakeyaml.engine.v2.composer.Composer;
import org.snakeyaml.engine.v2.exceptions.Mark;
import org.snakeyaml.engine.v2.exceptions.MarkedYamlEngineException;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.NodeTuple;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import org.snakeyaml.engine.v2.nodes.SequenceNode;
import org.snakeyaml.engine.v2.nodes.Tag;
import org.snakeyaml.engine.v2.schema.CoreSchema;

/**
 * Reads the YAML configuration file that {@code --config} names. Every value is read as text, so that an id such as
 * 0123 is not converted to a number.
 */
final class ConfigFile {
    private static final int MAX_KEY = 1024;
    private static final LoadSettings YAML = LoadSettings.builder()
            .setSchema(new CoreSchema())
            .setCodePointLimit(BoundedParser.MAX_SIZE)
            // The YAML reader copies the value that it is reading each time it refills its buffer. With the small
            // default buffer, a very long value would take minutes to read.
            .setBufferSize(256 * 1024)
            .build();

    private ConfigFile() {}

    /**
     * Parses the YAML configuration file and returns one supplier for each setting in it. Each supplier validates its
     * setting when called, and throws {@link UsageException} if the name or value is invalid. The caller can therefore
     * report an invalid setting and still use the others.
     */
    static List<Supplier<Entry>> read(Path file) {
        Optional<Node> root = parse(file).filter(node -> !node.getTag().equals(Tag.NULL));
        if (root.isEmpty()) {
            return List.of();
        }
        if (!(root.get() instanceof MappingNode mapping)) {
            throw new UsageException("config " + file + ": expected lines of the form \"key: value\"");
        }
        Set<String> seen = new HashSet<>();
        // Limit the number of keys that are checked. If the file has more keys than there are settings, one of the
        // first keys must be unknown or repeated, and that key is reported.
        return mapping.getValue().stream()
                .limit(2L * Setting.ALL.size())
                .<Supplier<Entry>>map(pair -> () -> entry(pair, file, seen))
                .toList();
    }

    private static Entry entry(NodeTuple pair, Path file, Set<String> seen) {
        String place = place(file, pair.getKeyNode().getStartMark());
        Setting<?> setting = named(scalar(pair.getKeyNode(), "a key", place), place);
        if (!seen.add(setting.name())) {
            throw new UsageException("duplicate key " + setting.name() + " (" + place + ")");
        }
        List<Node> items = setting.isList() && pair.getValueNode() instanceof SequenceNode list
                ? list.getValue()
                : List.of(pair.getValueNode());
        String text =
                items.stream().map(item -> scalar(item, setting.name(), place)).collect(joining(","));
        return Entry.of(setting, text, place);
    }

    private static Optional<Node> parse(Path file) {
        try (InputStream in = Files.newInputStream(file)) {
            byte[] bytes = in.readNBytes(BoundedParser.MAX_SIZE + 1);
            if (bytes.length > BoundedParser.MAX_SIZE) {
                throw new UsageException("config " + file + ": it is larger than 5 MB");
            }
            StringWriter decoded = new StringWriter();
            new YamlUnicodeReader(new ByteArrayInputStream(bytes)).transferTo(decoded);
            // Replace non-breaking spaces, which are common in text copied from a web page. YAML does not treat them as
            // white space.
            String text = decoded.toString().replace('\u00a0', ' ');
            if (text.isBlank()) {
                // An empty file may be the result of a failed write. Using the defaults in that case would drop the
                // exclusions that the file used to contain.
                throw new UsageException(
                        "config " + file + ": it is empty; to use the defaults, add a comment line to the file");
            }
            return new Composer(YAML, new BoundedParser(YAML, text)).getSingleNode();
        } catch (BoundedParser.TooLarge e) {
            throw new UsageException("config " + place(file, e.mark) + ": " + e.getMessage());
        } catch (MarkedYamlEngineException e) {
            String advice = e.toString().contains("alias") ? "; a value that starts with * needs quotes" : "";
            // Report only the problem and its line number. The exception's full message quotes the line, which may
            // contain a password.
            throw new UsageException(
                    "config is not valid YAML (" + place(file, e.getProblemMark()) + "): " + e.getProblem() + advice);
        } catch (NoSuchFileException e) {
            throw new UsageException("config " + file + ": no such file");
        } catch (IOException | YamlEngineException e) {
            throw new UsageException("config " + file + ": cannot read it as UTF-8 text: " + e.getMessage());
        }
    }

    private static Setting<?> named(String key, String place) {
        if (key.length() > MAX_KEY) {
            throw new UsageException("unknown setting (" + place + "): the key is far too long");
        }
        String name = key.strip().toLowerCase(Locale.ROOT).replace('_', '-');
        return Setting.named(key)
                .orElseThrow(() -> UsageException.unknown(
                        "unknown setting " + key + " (" + place + ")"
                                + (name.equals("database-url") ? ": set the variable DATABASE_URL instead" : ""),
                        name,
                        Setting.ALL.stream().map(Setting::name).toList()));
    }

    private static String scalar(Node node, String what, String place) {
        if (node instanceof ScalarNode scalar) {
            return scalar.getTag().equals(Tag.NULL) ? "" : scalar.getValue();
        }
        throw new UsageException("bad " + what + " (" + place + "): expected a single value");
    }

    private static String place(Path file, Optional<Mark> mark) {
        return file + mark.map(at -> ", line " + (at.getLine() + 1)).orElse("");
    }
}
