/**
 * Provides database access: the connection pool, transactions, SQL templates, keyset pagination and retries after
 * outages.
 */
@NullMarked
package ingestgc.db;

import org.jspecify.annotations.NullMarked;
