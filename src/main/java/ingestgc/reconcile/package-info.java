/** Compares Agentset's counters with their rows, and corrects them. */
@NullMarked
package ingestgc.reconcile;

import org.jspecify.annotations.NullMarked;
