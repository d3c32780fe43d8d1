/** Our own schema, {@code ingest_gc}: its state, its migrations, and whether this database is a clone. */
@NullMarked
package ingestgc.schema;

import org.jspecify.annotations.NullMarked;
