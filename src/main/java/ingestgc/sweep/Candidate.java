package ingestgc.sweep;

import ingestgc.host.Ids;
import ingestgc.sweep.Batch.Owner;

/** A job that is to be deleted, or put back. */
public record Candidate(String id, String namespace, String organization, String status) {
    Owner namespaceOwner() {
        return new Owner(Ids.NAMESPACE, namespace);
    }

    Owner organizationOwner() {
        return new Owner(Ids.ORGANIZATION, organization);
    }
}
