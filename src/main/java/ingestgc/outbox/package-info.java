/**
 * The transactional outbox for webhooks. This package reads and updates the queued deliveries, reserves them for
 * sending, and defines the policies for retries and failing endpoints.
 */
@NullMarked
package ingestgc.outbox;

import org.jspecify.annotations.NullMarked;
