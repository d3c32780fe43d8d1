/**
 * Implements the command-line interface. Each command validates its arguments, does its work, and passes its result to
 * a {@link ingestgc.output.ResultWriter}.
 */
@NullMarked
package ingestgc.cli;

import org.jspecify.annotations.NullMarked;
