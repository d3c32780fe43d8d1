/** Takes deliveries from the outbox to the senders, and stores each answer. */
@NullMarked
package ingestgc.dispatch;

import org.jspecify.annotations.NullMarked;
