/** Agentset's tables, and the checks that they are safe to collect from. */
@NullMarked
package ingestgc.host;

import org.jspecify.annotations.NullMarked;
