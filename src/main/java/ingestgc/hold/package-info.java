/** Holds and pauses, which operators place to keep things as they are. */
@NullMarked
package ingestgc.hold;

import org.jspecify.annotations.NullMarked;
