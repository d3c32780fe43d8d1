/** Erases customers' content: on request, when its time is over, and when its namespace is gone. */
@NullMarked
package ingestgc.erase;

import org.jspecify.annotations.NullMarked;
