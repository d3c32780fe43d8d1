/**
 * Definitions of Agentset's tables and ids. The code calls Agentset the <em>host</em>, because ingest-gc runs on
 * Agentset's database.
 */
@NullMarked
package ingestgc.host;

import org.jspecify.annotations.NullMarked;
