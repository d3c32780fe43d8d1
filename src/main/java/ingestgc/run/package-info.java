/** One run from start to end: its checks, the lease, the sweep, maintenance, and its report. */
@NullMarked
package ingestgc.run;

import org.jspecify.annotations.NullMarked;
