package ingestgc.host;

/** A job that is to be deleted, or put back. */
public record Candidate(String id, String namespace, String organization, String status) {}
