/** Answers a person's questions, and writes nothing: {@code explain} and {@code doctor}. */
@NullMarked
package ingestgc.inspect;

import org.jspecify.annotations.NullMarked;
