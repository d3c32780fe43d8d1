/** The optional triggers that let a run read only the jobs that changed. */
@NullMarked
package ingestgc.watch;

import org.jspecify.annotations.NullMarked;
