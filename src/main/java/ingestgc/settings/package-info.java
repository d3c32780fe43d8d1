/** The settings, from flags, variables and the YAML file. */
@NullMarked
package ingestgc.settings;

import org.jspecify.annotations.NullMarked;
