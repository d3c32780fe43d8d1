/**
 * Finds and deletes the jobs that meet the deletion rules. This package contains the scan, the workers that process its
 * results, and the transaction that deletes jobs.
 */
@NullMarked
package ingestgc.sweep;

import org.jspecify.annotations.NullMarked;
