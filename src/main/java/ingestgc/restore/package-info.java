/** Puts collected jobs back from their copies. */
@NullMarked
package ingestgc.restore;

import org.jspecify.annotations.NullMarked;
