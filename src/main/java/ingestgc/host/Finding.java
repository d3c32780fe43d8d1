package ingestgc.host;

/** Something wrong with the database, and the SQL that mends it, or a comment where no SQL can. */
public record Finding(String check, String problem, String fix) {}
