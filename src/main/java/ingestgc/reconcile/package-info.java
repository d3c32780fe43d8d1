/**
 * Compares the counters on Agentset's namespaces and organizations with the rows that they count, and corrects the
 * counters that differ.
 */
@NullMarked
package ingestgc.reconcile;

import org.jspecify.annotations.NullMarked;
