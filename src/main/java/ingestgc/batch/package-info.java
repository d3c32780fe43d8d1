/** Takes jobs through a transaction in batches, and retries a busy or failing tenant after the others. */
@NullMarked
package ingestgc.batch;

import org.jspecify.annotations.NullMarked;
