/** When {@code serve} sweeps: cron expressions, and the Quartz triggers made from them. */
@NullMarked
package ingestgc.schedule;

import org.jspecify.annotations.NullMarked;
