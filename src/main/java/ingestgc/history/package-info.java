/** Reads what was collected. */
@NullMarked
package ingestgc.history;

import org.jspecify.annotations.NullMarked;
