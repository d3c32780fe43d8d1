/** Prometheus metrics, which are served over HTTP, written to a file, or pushed to a Pushgateway. */
@NullMarked
package ingestgc.metrics;

import org.jspecify.annotations.NullMarked;
