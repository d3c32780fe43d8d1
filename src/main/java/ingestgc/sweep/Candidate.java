package ingestgc.sweep;

import ingestgc.host.IdKind;
import ingestgc.sweep.Batch.Owner;

/** A job that is to be deleted, or put back. */
public record Candidate(String id, String namespace, String organization, String status) {
    Owner namespaceOwner() {
        return new Owner(IdKind.NAMESPACE, namespace);
    }

    Owner organizationOwner() {
        return new Owner(IdKind.ORGANIZATION, organization);
    }
}
