/** The transactional outbox: its tables, its claims, and the policies for retries and failing endpoints. */
@NullMarked
package ingestgc.outbox;

import org.jspecify.annotations.NullMarked;
