/** The process. Everything else is in the packages below. */
@NullMarked
package ingestgc;

import org.jspecify.annotations.NullMarked;
