package ingestgc.db;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Splits a stream into lists of a fixed maximum size. This limits the size of each SQL statement and its result,
 * however long the stream is.
 */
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
}
