package ingestgc.restore;

import ingestgc.db.Labelled;

/** Why a job is not put back. Only the first is no failure. */
public enum NotRestoredReason implements Labelled {
    ALREADY_BACK,
    /** It was named, but {@code --run}, {@code --since} or a list leaves it out. */
    FILTERED_OUT,
    /** Its deletion was undone once, and something else has deleted it since. Only naming it brings it back again. */
    ALREADY_RESTORED,
    NAMESPACE_GONE,
    NO_COPY,
    EXTERNAL_ID_TAKEN,
    REJECTED
}
