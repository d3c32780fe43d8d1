package ingestgc.batch;

import ingestgc.batch.Batch.Owner;
import ingestgc.host.IdKind;
import java.util.List;
import java.util.Set;

/** An ingest job that has been selected for deletion or restoration. */
public record Candidate(String id, String namespace, String organization, String status) {
    /** Returns the namespace and the organization to which this job belongs, in that order. */
    List<Owner> owners() {
        return List.of(new Owner(IdKind.NAMESPACE, namespace), new Owner(IdKind.ORGANIZATION, organization));
    }

    boolean belongsTo(Owner owner) {
        return owners().contains(owner);
    }

    boolean belongsToAny(Set<Owner> others) {
        return !others.isEmpty() && owners().stream().anyMatch(others::contains);
    }
}
