package ingestgc.cli;

import ingestgc.erase.ErasureRequest;
import ingestgc.input.PastedText;
import ingestgc.rule.Scope;
import ingestgc.rule.TargetResolver;
import ingestgc.run.CommandFailedException;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code erase} command, which erases the customer data that ingest-gc stores about given jobs, namespaces or
 * organizations.
 */
@Command(
        name = "erase",
        description = "Erase what we store of jobs, namespaces or organizations, and cancel their unsent webhooks.",
        footer = {"  ingest-gc erase org_abc123 --dry-run", "  ingest-gc erase job_abc123 ns_def456"})
final class EraseCommand extends DatabaseCommand {
    @Parameters(paramLabel = "ID", arity = "1..*", description = "With or without its prefix.")
    private List<String> ids = List.of();

    @Option(names = "--dry-run", description = "Count what would be erased. Writes nothing.")
    private boolean dryRun;

    EraseCommand() {
        super(Set.of(Limit.LISTS, Limit.DURATION));
    }

    @Override
    boolean writes() {
        return !dryRun;
    }

    @Override
    void validate() {
        ids = PastedText.ids(ids);
    }

    @Override
    int run(Invocation call) {
        ErasureRequest.Erased done = new ErasureRequest.Erased(dryRun, 0, 0);
        if (call.ourTables().hasOurTables()) {
            Scope scope = call.resolveScope();
            done = new ErasureRequest(call.db(), new TargetResolver(call.db(), scope).find(ids), scope)
                    .run(dryRun, call.deadline());
        }
        String erased = dryRun ? "Jobs whose records would be erased: " : "Jobs whose records were erased: ";
        call.out().summary(done, erased + done.jobs() + ". Preserved by a hold: " + done.preserved() + ".");
        if (done.preserved() > 0) {
            throw new CommandFailedException(
                    "a hold preserves some of these records; `ingest-gc status` lists the holds");
        }
        return 0;
    }
}
