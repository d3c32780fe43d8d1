package ingestgc.cli;

import ingestgc.db.Database;
import ingestgc.db.DatabaseException;
import ingestgc.db.Link;
import ingestgc.host.Doctor;
import ingestgc.host.Finding;
import ingestgc.run.Failure;
import ingestgc.sweep.Pace;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;

@Command(name = "doctor", description = "Check the database, and print the SQL that mends each finding.")
final class DoctorCommand extends DatabaseCommand {
    private record Line(String check, String result, String detail, String fix) {}

    @Override
    boolean writes() {
        return false;
    }

    @Override
    int run(Invocation call) {
        Database db = call.database();
        Doctor.Server server;
        try {
            server = Doctor.server(db);
        } catch (DatabaseException e) {
            show(call, List.of(new Line("connection", "FAIL", String.valueOf(e.getMessage()), "")), false);
            return Failure.FAILED;
        }
        List<Finding> findings = new ArrayList<>(Doctor.findings(db, server));
        if (call.run().sweep().maxReplicaLag().isPresent()) {
            findings.addAll(Pace.lagFindings(db));
        }
        Map<String, String> details =
                Map.of("connection", server.database() + " as " + server.role(), "server version", server.version());
        boolean noTables = findings.stream().anyMatch(finding -> finding.check().equals("schema"));
        List<Line> lines = new ArrayList<>();
        for (String check : Doctor.CHECKS) {
            List<Finding> own = findings.stream()
                    .filter(finding -> finding.check().equals(check))
                    .toList();
            own.forEach(finding -> lines.add(new Line(check, "FAIL", finding.problem(), finding.fix())));
            if (check.equals("tls")) {
                lines.add(tls(call));
            } else if (own.isEmpty()) {
                boolean made = !noTables || details.containsKey(check);
                lines.add(new Line(check, made ? "ok" : "skipped", details.getOrDefault(check, ""), ""));
            }
        }
        show(call, lines, findings.isEmpty());
        return findings.isEmpty() ? 0 : Failure.UNSUITABLE;
    }

    /** Only a warning, since a link on loopback or a private network may do without. */
    private static Line tls(Invocation call) {
        Link link = Link.of(call.connection());
        return new Line("tls", link.encrypted() ? "ok" : "warn", link.description(), "");
    }

    private static void show(Invocation call, List<Line> lines, boolean ok) {
        record Diagnosis(boolean ok, List<Line> checks) {}
        call.show(new Diagnosis(ok, lines), out -> table(out, lines, ok));
    }

    private static void table(Output out, List<Line> lines, boolean ok) {
        out.table(
                List.of("CHECK", "RESULT", "DETAIL"),
                lines,
                line -> List.of(line.check(), line.result(), line.detail()));
        List<String> fixes = lines.stream()
                .map(Line::fix)
                .filter(fix -> !fix.isEmpty())
                .distinct()
                .toList();
        out.line(ok ? "Ready to sweep." : fixes.isEmpty() ? "Not ready." : "Not ready. As an administrator, run:");
        fixes.stream().flatMap(String::lines).forEach(out::line);
    }
}
