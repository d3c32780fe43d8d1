/** The checks that refuse a database which is unsafe, or a role which lacks a grant. */
@NullMarked
package ingestgc.safety;

import org.jspecify.annotations.NullMarked;
