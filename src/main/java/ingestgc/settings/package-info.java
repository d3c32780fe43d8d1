/**
 * Defines the settings, and resolves their values from flags, environment variables, the YAML file and the database.
 */
@NullMarked
package ingestgc.settings;

import org.jspecify.annotations.NullMarked;
