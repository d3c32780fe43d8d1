/**
 * Supports the watch, a set of optional triggers that record changes to jobs so that a run need not scan the whole job
 * table.
 */
@NullMarked
package ingestgc.watch;

import org.jspecify.annotations.NullMarked;
