/** The transactional outbox, its dispatcher and its two senders. */
@NullMarked
package ingestgc.webhook;

import org.jspecify.annotations.NullMarked;
