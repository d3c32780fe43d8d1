package ingestgc.sweep;

import java.util.concurrent.atomic.LongAdder;

/** How many jobs a sweep has found and dealt with, for the progress bar's thread. */
public record Progress(LongAdder found, LongAdder done) {
    public Progress() {
        this(new LongAdder(), new LongAdder());
    }
}
