package ingestgc.db;

import org.jooq.DataType;
import org.jooq.Field;
import org.jooq.impl.DSL;
import org.jooq.impl.SQLDataType;
import org.jooq.impl.TableImpl;

/** A table with the alias that our SQL gives it. A test compares each declared column with the real schema. */
public abstract class Declared extends TableImpl<org.jooq.Record> {
    public final String storedName;

    protected Declared(String schema, String table, String alias) {
        super(DSL.name(alias), null, DSL.table(DSL.name(schema, table)));
        storedName = table;
    }

    protected final <T> Field<T> column(String name, DataType<T> type) {
        return createField(DSL.name(name), type);
    }

    protected final Field<String> text(String name) {
        return column(name, SQLDataType.CLOB);
    }
}
