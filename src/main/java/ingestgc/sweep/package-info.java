/** Finds the garbage and deletes it: the scan, the workers that take its pages, and the deleting transaction. */
@NullMarked
package ingestgc.sweep;

import org.jspecify.annotations.NullMarked;
