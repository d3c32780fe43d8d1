package ingestgc.cli;

import ingestgc.inspect.Doctor;
import ingestgc.inspect.Doctor.Check;
import ingestgc.inspect.Doctor.Diagnosis;
import ingestgc.output.ResultTable;
import ingestgc.output.ResultWriter;
import ingestgc.settings.Setting.Topic;
import ingestgc.settings.Settings;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/**
 * The {@code doctor} command, which checks the database and the settings, and prints the SQL that fixes the problems it
 * finds.
 */
@Command(
        name = "doctor",
        description = {
            "Check the database and the settings for problems.",
            "If a problem can be fixed with SQL, the SQL is printed. This command changes nothing."
        },
        footer = {"  ingest-gc doctor", "  ingest-gc doctor --config ingest-gc.yaml --json"})
final class DoctorCommand extends DatabaseCommand {
    private static final ResultTable<Check> CHECKS = ResultTable.<Check>named("")
            .column("CHECK", Check::check)
            .column("RESULT", Check::result)
            .column("DETAIL", Check::detail)
            .prose("DETAIL");

    @Mixin
    OverrideOption override = new OverrideOption();

    DoctorCommand() {
        super(Set.of(Limit.LISTS, Limit.DURATION), Topic.SELECTION);
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        ResultWriter out = call.out();
        Diagnosis diagnosis = new Doctor(call.db(), call.runSettings(Settings.Use.SWEEP))
                .examine(call.deadline(), call::reportStoredSettings);
        out.rows(CHECKS, diagnosis.checks().stream());
        for (Check check : diagnosis.checks()) {
            if (!check.fails() && !check.fix().isEmpty()) {
                out.verbatim("-- Optional, for " + check.check());
                check.fix().lines().forEach(out::verbatim);
                out.line("");
            }
        }
        List<String> fixes = diagnosis.checks().stream()
                .filter(Check::fails)
                .map(Check::fix)
                .filter(fix -> !fix.isEmpty())
                .distinct()
                .toList();
        out.summary(
                diagnosis,
                diagnosis.ok()
                        ? diagnosis.isComplete() ? "Ready to sweep." : "Ready to migrate."
                        : fixes.stream().allMatch(fix -> fix.startsWith("--"))
                                ? "Not ready."
                                : "Not ready. As an administrator, run:");
        fixes.stream().flatMap(String::lines).forEach(out::verbatim);
        return diagnosis.exitCode();
    }
}
