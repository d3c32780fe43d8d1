/** Checks that prevent a command from running if the database is unsafe or the role lacks a privilege. */
@NullMarked
package ingestgc.safety;

import org.jspecify.annotations.NullMarked;
