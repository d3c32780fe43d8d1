/** Which jobs are garbage. */
@NullMarked
package ingestgc.rule;

import org.jspecify.annotations.NullMarked;
