/** Connects to the database: parses {@code DATABASE_URL}, configures TLS and logs in. */
@NullMarked
package ingestgc.connect;

import org.jspecify.annotations.NullMarked;
