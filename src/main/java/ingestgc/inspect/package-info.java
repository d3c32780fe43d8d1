/**
 * Read-only diagnostics for operators, used by the {@code explain}, {@code doctor}, {@code status} and {@code settings}
 * commands.
 */
@NullMarked
package ingestgc.inspect;

import org.jspecify.annotations.NullMarked;
