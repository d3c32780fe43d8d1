package ingestgc.sweep;

import ingestgc.host.Ids;

/** A counter below zero, which had drifted before. Clamping it would hide that. */
public record NegativeCounter(Ids kind, String id, long value) {}
