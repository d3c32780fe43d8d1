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
        description = {
            "Erase the customer data that ingest-gc keeps about deleted jobs.",
            "This command erases the jobs' undo copies, webhook bodies, external ids and stored"
                    + " errors, and cancels their unsent webhooks. The jobs can no longer be restored. Data"
                    + " that a hold preserves is not erased, and Agentset's tables are not changed."
        },
        footer = {"  ingest-gc erase org_abc123 --dry-run", "  ingest-gc erase job_abc123 ns_def456"})
final class EraseCommand extends DatabaseCommand {
    @Parameters(
            paramLabel = "ID",
            arity = "1..*",
            description = "The id of a job, namespace or organization whose data is to be erased. The prefix"
                    + " (job_, ns_ or org_) is optional.")
    private List<String> ids = List.of();

    @Option(names = "--dry-run", description = "Count the jobs whose data would be erased, without changing anything.")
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
        if (call.ingestGcTables().hasIngestGcTables()) {
            Scope scope = call.resolveScope();
            done = new ErasureRequest(call.db(), new TargetResolver(call.db(), scope).find(ids), scope)
                    .run(dryRun, call.deadline());
        }
        String erased = dryRun ? "Jobs whose records would be erased: " : "Jobs whose records were erased: ";
        call.out().summary(done, erased + done.jobs() + ". Preserved by a hold: " + done.preserved() + ".");
        if (done.preserved() > 0) {
            throw new CommandFailedException(
                    "some records were not erased because a hold preserves them; `ingest-gc status` lists"
                            + " the holds");
        }
        return 0;
    }
}
