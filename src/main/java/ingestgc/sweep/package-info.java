/** Finds the garbage and deletes it: the scan, the work queue and the deleting transaction. */
@NullMarked
package ingestgc.sweep;

import org.jspecify.annotations.NullMarked;
