/** The commands. Each one reads its arguments, does its work, and hands the result to a writer. */
@NullMarked
package ingestgc.cli;

import org.jspecify.annotations.NullMarked;
