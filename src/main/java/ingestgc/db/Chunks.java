package ingestgc.db;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Cuts a long stream into lists of a fixed size, so that no statement and no result grows with the stream. */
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
