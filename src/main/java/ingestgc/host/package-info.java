/** Agentset's tables and ids. Agentset is called the host, since we run on its database. */
@NullMarked
package ingestgc.host;

import org.jspecify.annotations.NullMarked;
