/** What was collected: the history, the copies, and how they are restored and erased. */
@NullMarked
package ingestgc.archive;

import org.jspecify.annotations.NullMarked;
