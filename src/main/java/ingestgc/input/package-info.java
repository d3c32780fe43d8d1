/** Parses user input, such as ids, times and environment variables, and defines the exception for invalid input. */
@NullMarked
package ingestgc.input;

import org.jspecify.annotations.NullMarked;
