/**
 * Carries out a run of the garbage collector. A run checks the database, deletes finished jobs that have no documents,
 * erases expired records, and reports the result. A lock in the database, called the lease, lets only one run delete
 * jobs at a time.
 */
@NullMarked
package ingestgc.run;

import org.jspecify.annotations.NullMarked;
