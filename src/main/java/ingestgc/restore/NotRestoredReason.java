package ingestgc.restore;

import ingestgc.db.Labelled;

/**
 * The reason why a job was not restored. Every reason counts as a failure, except {@link #ALREADY_BACK}, which means
 * that the job already exists.
 */
public enum NotRestoredReason implements Labelled {
    ALREADY_BACK,
    /**
     * The operator passed the job's id to {@code restore}, but one of the command's filters excludes the job. The
     * filters include {@code --run}, {@code --since}, and the lists of namespaces and organizations.
     */
    FILTERED_OUT,
    /**
     * The job was skipped because it has already been restored once. The job is missing again, but this time ingest-gc
     * did not delete it. To restore the job anyway, the operator must give its id.
     */
    ALREADY_RESTORED,
    NAMESPACE_GONE,
    NO_COPY,
    EXTERNAL_ID_TAKEN,
    REJECTED
}
