/**
 * Defines which jobs may be deleted. This package contains the deletion rules, the grace periods, and the lists of
 * included and excluded namespaces and organizations.
 */
@NullMarked
package ingestgc.rule;

import org.jspecify.annotations.NullMarked;
