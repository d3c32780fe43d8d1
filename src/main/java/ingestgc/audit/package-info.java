/** The audit trail of what operators did. */
@NullMarked
package ingestgc.audit;

import org.jspecify.annotations.NullMarked;
