package ingestgc.cli;

import ingestgc.run.Doctor;
import ingestgc.run.Doctor.Check;
import ingestgc.run.Doctor.Diagnosis;
import ingestgc.settings.Setting.Topic;
import java.util.List;
import picocli.CommandLine.Command;

@Command(
        name = "doctor",
        description = "Check the database and the settings, and print the SQL that mends each finding.")
final class DoctorCommand extends DatabaseCommand {
    DoctorCommand() {
        super(Topic.LISTS, Topic.SELECTION);
    }

    @Override
    boolean writes() {
        return false;
    }

    @Override
    boolean sends() {
        return true;
    }

    @Override
    int run(Invocation call) {
        call.out().limitedTo(call.settings().scope().describe());
        Diagnosis diagnosis = new Doctor(call.database(), call.run()).examine(call.connection(), call.deadline());
        call.show(diagnosis, out -> {
            out.table(
                    List.of("CHECK", "RESULT", "DETAIL"),
                    diagnosis.checks().stream(),
                    check -> List.of(check.check(), check.result(), check.detail()));
            for (Check check : diagnosis.checks()) {
                if (!check.fails() && !check.fix().isEmpty()) {
                    out.line("-- Optional, for " + check.check());
                    check.fix().lines().forEach(out::line);
                }
            }
            List<String> fixes = diagnosis.checks().stream()
                    .filter(Check::fails)
                    .map(Check::fix)
                    .filter(fix -> !fix.isEmpty())
                    .distinct()
                    .toList();
            out.line(
                    diagnosis.ok()
                            ? "Ready to sweep."
                            : fixes.isEmpty() ? "Not ready." : "Not ready. As an administrator, run:");
            fixes.stream().flatMap(String::lines).forEach(out::line);
        });
        return diagnosis.exitCode();
    }
}
