/** One class for each command, and what they print. */
@NullMarked
package ingestgc.cli;

import org.jspecify.annotations.NullMarked;
