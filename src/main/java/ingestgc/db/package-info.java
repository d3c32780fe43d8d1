/** Connections, transactions, recovery and migrations. */
@NullMarked
package ingestgc.db;

import org.jspecify.annotations.NullMarked;
