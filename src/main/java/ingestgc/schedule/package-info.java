/**
 * Implements the {@code serve} command, which starts sweeps on a cron schedule with Quartz and delivers webhooks
 * continuously.
 */
@NullMarked
package ingestgc.schedule;

import org.jspecify.annotations.NullMarked;
