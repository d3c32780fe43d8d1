/** Writes the result of a command as text, JSON or CSV. */
@NullMarked
package ingestgc.output;

import org.jspecify.annotations.NullMarked;
