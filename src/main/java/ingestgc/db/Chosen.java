package ingestgc.db;

/** A setting's value, and whether somebody gave it or it is the default. */
public record Chosen<T>(T value, boolean given) {}
