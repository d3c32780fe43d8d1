/** How to reach the database: the URL, TLS and logging in. */
@NullMarked
package ingestgc.connect;

import org.jspecify.annotations.NullMarked;
