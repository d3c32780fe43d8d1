/**
 * Carries out a run of the garbage collector: checks the database, acquires the lease, collects jobs, performs
 * maintenance, and reports the result.
 */
@NullMarked
package ingestgc.run;

import org.jspecify.annotations.NullMarked;
