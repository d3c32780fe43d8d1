/** The settings, from flags, variables, the YAML file and the database. */
@NullMarked
package ingestgc.settings;

import org.jspecify.annotations.NullMarked;
