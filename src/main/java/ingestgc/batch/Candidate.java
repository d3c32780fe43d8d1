package ingestgc.batch;

import ingestgc.batch.Batch.Owner;
import ingestgc.host.IdKind;
import java.util.List;
import java.util.Set;

/** A job that is to be deleted, or put back. */
public record Candidate(String id, String namespace, String organization, String status) {
    /** Its namespace and its organization. */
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
