/** What {@code serve} does: the Quartz trigger that starts each run, and continuous delivery beside it. */
@NullMarked
package ingestgc.schedule;

import org.jspecify.annotations.NullMarked;
