package ingestgc.safety;

/** Something wrong with the database, and the SQL that fixes it, or an SQL comment where no statement can. */
public record Finding(String check, String problem, String fix) {}
