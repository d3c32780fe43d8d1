package ingestgc.sweep;

import java.util.concurrent.atomic.LongAdder;

/** How far a sweep is, for whoever watches from another thread. */
public record Progress(LongAdder found, LongAdder done) {
    public Progress() {
        this(new LongAdder(), new LongAdder());
    }
}
