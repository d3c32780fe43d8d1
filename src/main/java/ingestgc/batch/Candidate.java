package ingestgc.batch;

import ingestgc.batch.Batch.Owner;
import ingestgc.host.IdKind;
import java.util.Set;

/** A job that is to be deleted, or put back. */
public record Candidate(String id, String namespace, String organization, String status) {
    boolean belongsToAny(Set<Owner> owners) {
        return !owners.isEmpty()
                && (owners.contains(new Owner(IdKind.NAMESPACE, namespace))
                        || owners.contains(new Owner(IdKind.ORGANIZATION, organization)));
    }
}
