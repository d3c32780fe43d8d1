/**
 * Erases the customer data that ingest-gc stores, such as undo copies and webhook bodies. Data is erased when an
 * operator requests it, when the data expires, or when its namespace has been deleted.
 */
@NullMarked
package ingestgc.erase;

import org.jspecify.annotations.NullMarked;
