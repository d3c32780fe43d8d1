/**
 * Restores deleted jobs from their undo copies, which hold the column values that were saved when each job was deleted.
 */
@NullMarked
package ingestgc.restore;

import org.jspecify.annotations.NullMarked;
