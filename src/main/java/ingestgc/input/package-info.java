/** Ids and times as people type and paste them, and the error for those that make no sense. */
@NullMarked
package ingestgc.input;

import org.jspecify.annotations.NullMarked;
