package ingestgc.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class RefresherTest {
    @Test
    void aScrapeDoesNotWaitForASlowReadAndStartsNoSecondOne() {
        CompletableFuture<Boolean> database = new CompletableFuture<>();
        AtomicInteger reads = new AtomicInteger();
        Refresher gauges = new Refresher(() -> {
            reads.incrementAndGet();
            database.join();
        });

        gauges.refresh();
        gauges.refresh();
        database.complete(true);

        assertThat(reads).hasValue(1);
    }
}
