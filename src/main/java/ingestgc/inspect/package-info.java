/** What {@code explain} says of one job, or of them all. */
@NullMarked
package ingestgc.inspect;

import org.jspecify.annotations.NullMarked;
