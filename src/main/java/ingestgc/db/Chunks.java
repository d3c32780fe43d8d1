package ingestgc.db;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/** Cuts a long sequence into lists, so that no statement and no result grows with it. */
public final class Chunks {
    private Chunks() {}

    public static <T> void each(Stream<T> items, int size, Consumer<List<T>> work) {
        List<T> chunk = new ArrayList<>();
        items.forEachOrdered(item -> {
            chunk.add(item);
            if (chunk.size() == size) {
                work.accept(List.copyOf(chunk));
                chunk.clear();
            }
        });
        if (!chunk.isEmpty()) {
            work.accept(chunk);
        }
    }

    /** The rows of every page. Each is read when it is needed, given the last row before it; a short one is the last. */
    public static <T> Stream<T> paged(int full, Function<Optional<T>, List<T>> after) {
        return Stream.iterate(
                        after.apply(Optional.empty()),
                        page -> !page.isEmpty(),
                        page -> page.size() < full ? List.of() : after.apply(Optional.of(page.get(page.size() - 1))))
                .flatMap(List::stream);
    }
}
