package ingestgc.cli;

import picocli.CommandLine.Option;

/**
 * A picocli mixin for the {@code --override} option, which allows a command's flags to weaken the settings stored in
 * the database, for example to delete jobs sooner. {@link DatabaseCommand} applies the option to the command's
 * settings.
 */
final class OverrideOption {
    static final String NAME = "--override";

    @Option(
            names = NAME,
            description = "Allow flags to be less protective than the stored settings, as with a shorter grace"
                    + " period. This applies to one run, which is recorded in the audit trail.")
    boolean given;
}
