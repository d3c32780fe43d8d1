package ingestgc;

import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.lab.Soak;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class SoakIT {
    @Test
    @Timeout(240)
    void oneFaultOfEachKindBreaksNoPromise() {
        assertThat(Soak.run(1, 12)).isEmpty();
    }
}
