package ingestgc.settings;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.common.Anchor;
import org.snakeyaml.engine.v2.events.AliasEvent;
import org.snakeyaml.engine.v2.events.CollectionEndEvent;
import org.snakeyaml.engine.v2.events.CollectionStartEvent;
import org.snakeyaml.engine.v2.events.Event;
import org.snakeyaml.engine.v2.events.NodeEvent;
import org.snakeyaml.engine.v2.events.ScalarEvent;
import org.snakeyaml.engine.v2.exceptions.Mark;
import org.snakeyaml.engine.v2.parser.ParserImpl;
import org.snakeyaml.engine.v2.scanner.StreamReader;

/**
 * A YAML parser that rejects a document which is large enough to exhaust the heap or the stack. The limits are checked
 * during parsing, before the document is built in memory. Each alias counts as the full size of the node that it refers
 * to.
 */
final class BoundedParser extends ParserImpl {
    static final int MAX_SIZE = 5_000_000;
    private static final int MAX_VALUES = 150_000;
    private static final int MAX_ANCHORS = 1_000;
    private static final int MAX_DEPTH = 10;

    static final class TooLarge extends RuntimeException {
        final transient Optional<Mark> mark;

        TooLarge(String message, Event event) {
            super(message);
            mark = event.getStartMark();
        }
    }

    private record Size(long values, long characters) {
        static final Size NONE = new Size(0, 0);

        Size plus(Size other) {
            return new Size(values + other.values, characters + other.characters);
        }

        Size minus(Size other) {
            return new Size(values - other.values, characters - other.characters);
        }
    }

    private record Open(NodeEvent node, Size before) {}

    private final Deque<Open> open = new ArrayDeque<>();
    private final Map<Anchor, Size> anchored = new HashMap<>();
    private Size total = Size.NONE;

    BoundedParser(LoadSettings settings, String text) {
        super(settings, new StreamReader(settings, text));
    }

    @Override
    public Event next() {
        Event event = super.next();
        count(event);
        if (open.size() > MAX_DEPTH) {
            throw new TooLarge("it is nested more than " + MAX_DEPTH + " levels deep", event);
        } else if (anchored.size() > MAX_ANCHORS) {
            throw new TooLarge("it has more than " + MAX_ANCHORS + " anchors", event);
        } else if (total.values > MAX_VALUES) {
            throw new TooLarge("it has more than " + MAX_VALUES + " keys and values", event);
        } else if (total.characters > MAX_SIZE) {
            throw new TooLarge("with its aliases expanded, it is larger than 5 MB", event);
        }
        return event;
    }

    private void count(Event event) {
        if (event instanceof AliasEvent alias) {
            total = total.plus(anchored.getOrDefault(alias.getAlias(), new Size(1, 0)));
        } else if (event instanceof ScalarEvent scalar) {
            // A scalar can be a comma-separated list, so each item counts as a value. A tag also counts as a value,
            // because it takes as much memory.
            long items = 1 + scalar.getValue().chars().filter(c -> c == ',').count();
            Size size = new Size(
                    items + scalar.getTag().stream().count(), scalar.getValue().length());
            total = total.plus(size);
            scalar.getAnchor().ifPresent(anchor -> anchored.put(anchor, size));
        } else if (event instanceof CollectionStartEvent start) {
            open.push(new Open(start, total));
            total = total.plus(new Size(1, 0));
        } else if (event instanceof CollectionEndEvent) {
            Open ended = open.pop();
            ended.node.getAnchor().ifPresent(anchor -> anchored.put(anchor, total.minus(ended.before)));
        }
    }
}
