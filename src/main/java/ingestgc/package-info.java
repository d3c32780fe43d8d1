/** Contains {@link ingestgc.Main}, the entry point of ingest-gc. All other code is in the subpackages. */
@NullMarked
package ingestgc;

import org.jspecify.annotations.NullMarked;
