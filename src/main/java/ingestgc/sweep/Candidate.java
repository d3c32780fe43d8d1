package ingestgc.sweep;

/** A job that was garbage when the scan saw it. */
public record Candidate(String id, String namespace, String organization, String status) {}
