/** Flags, variables, the file and DATABASE_URL. */
@NullMarked
package ingestgc.settings;

import org.jspecify.annotations.NullMarked;
