/** How garbage is found and deleted. */
@NullMarked
package ingestgc.sweep;

import org.jspecify.annotations.NullMarked;
