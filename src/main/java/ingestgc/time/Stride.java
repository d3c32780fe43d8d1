package ingestgc.time;

import java.time.Duration;

/** How much the next step of a long task takes on, so that each step lasts about as long as its target. */
public final class Stride {
    private final Duration target;
    private final int floor;
    private int ceiling;
    private int size;

    /** Part of a step's time is the network's, which no size would shorten, so only a timeout goes below the floor. */
    public Stride(int floor, int first, int ceiling, Duration target) {
        this.target = target;
        this.floor = floor;
        this.ceiling = ceiling;
        this.size = Math.min(first, ceiling);
    }

    public synchronized int size() {
        return size;
    }

    public synchronized void took(int items, Duration time) {
        double fitting = items * (double) target.toNanos() / Math.max(1, time.toNanos());
        // A small step that was quick says nothing against a larger one.
        double next = fitting < items ? fitting : Math.max(size, Math.min(fitting, 4.0 * size));
        size = (int) Math.min(ceiling, Math.max(next, Math.min(floor, size + size / 4 + 1)));
    }

    /** False if the step cannot be made smaller. */
    public synchronized boolean timedOut(int items) {
        size = Math.max(1, Math.min(size, items / 8));
        return items > 1;
    }

    public synchronized void keepWithin(int most) {
        ceiling = Math.min(ceiling, most);
        size = Math.min(size, ceiling);
    }
}
