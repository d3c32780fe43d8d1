/** Prometheus metrics, and the three ways in which they leave the process. */
@NullMarked
package ingestgc.metrics;

import org.jspecify.annotations.NullMarked;
