/** Transactions, SQL templates, keyset pagination, and recovery from outages. */
@NullMarked
package ingestgc.db;

import org.jspecify.annotations.NullMarked;
