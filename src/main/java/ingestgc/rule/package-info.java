/** Which jobs are garbage: the rules, the grace periods, and the namespace and organization lists. */
@NullMarked
package ingestgc.rule;

import org.jspecify.annotations.NullMarked;
