package ingestgc.cli;

import picocli.CommandLine.Option;

/** The option {@code --override}. {@link DatabaseCommand} applies it to the settings of a command that has it. */
final class OverrideOption {
    static final String NAME = "--override";

    @Option(names = NAME, description = "Let flags weaken the stored settings for this run, which is audited.")
    boolean given;
}
