/**
 * Holds and pauses. An operator places a hold to protect particular jobs from collection, or a pause to suspend all
 * collecting and sending.
 */
@NullMarked
package ingestgc.hold;

import org.jspecify.annotations.NullMarked;
