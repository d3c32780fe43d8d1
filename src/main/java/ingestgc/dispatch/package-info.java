/** Takes due webhook deliveries from the outbox, passes them to a sender, and stores the result of each attempt. */
@NullMarked
package ingestgc.dispatch;

import org.jspecify.annotations.NullMarked;
