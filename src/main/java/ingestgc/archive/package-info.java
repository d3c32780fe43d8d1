/** What was collected: its history, its way back, and its end. */
@NullMarked
package ingestgc.archive;

import org.jspecify.annotations.NullMarked;
