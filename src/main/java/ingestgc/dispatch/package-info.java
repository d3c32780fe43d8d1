/** Takes deliveries from the outbox to the senders, in rounds. */
@NullMarked
package ingestgc.dispatch;

import org.jspecify.annotations.NullMarked;
