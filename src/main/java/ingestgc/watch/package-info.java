/** The optional triggers that let a run check only the jobs that changed. */
@NullMarked
package ingestgc.watch;

import org.jspecify.annotations.NullMarked;
