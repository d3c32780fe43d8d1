package ingestgc.sweep;

import ingestgc.host.IdKind;

/** A counter below zero, which had drifted before. Clamping it would hide that. */
public record NegativeCounter(IdKind kind, String id, long value) {}
