/** The lease that lets only one run collect at a time. */
@NullMarked
package ingestgc.lease;

import org.jspecify.annotations.NullMarked;
