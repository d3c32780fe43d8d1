/**
 * Manages the {@code ingest_gc} schema: reads its state, applies its migrations, and detects whether the database is a
 * copy of the production database.
 */
@NullMarked
package ingestgc.schema;

import org.jspecify.annotations.NullMarked;
