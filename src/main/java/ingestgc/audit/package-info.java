/** Maintains the audit trail, which records the commands that operators have run. */
@NullMarked
package ingestgc.audit;

import org.jspecify.annotations.NullMarked;
