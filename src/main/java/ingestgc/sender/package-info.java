/** Sends individual webhooks over HTTP, either to the customer's endpoint or to Agentset's task API. */
@NullMarked
package ingestgc.sender;

import org.jspecify.annotations.NullMarked;
