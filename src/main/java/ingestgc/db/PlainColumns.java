package ingestgc.db;

import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.Objects;
import org.jooq.ExecuteListener;
import org.jooq.tools.jdbc.DefaultPreparedStatement;
import org.jooq.tools.jdbc.DefaultResultSet;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.Field;
import org.postgresql.jdbc.PgResultSet;
import org.postgresql.jdbc.PgResultSetMetaData;

/**
 * A statement wrapper that reduces result metadata to the names and types of the columns. jOOQ asks which table each
 * column comes from, and the driver would look that up in the catalog at a cost of two extra round trips for each new
 * statement. ingest-gc does not need the table names.
 */
final class PlainColumns extends DefaultPreparedStatement {
    static final ExecuteListener LISTENER = ExecuteListener.onPrepareEnd(
            context -> context.statement(new PlainColumns(Objects.requireNonNull(context.statement()))));

    private PlainColumns(PreparedStatement statement) {
        super(statement);
    }

    @Override
    public @Nullable ResultSet getResultSet() throws SQLException {
        ResultSet rows = getDelegate().getResultSet();
        if (rows == null) {
            return null;
        }
        ResultSetMetaData described = rows.getMetaData();
        Field[] columns = new Field[described.getColumnCount()];
        for (int i = 0; i < columns.length; i++) {
            columns[i] = new Field(
                    described.getColumnLabel(i + 1),
                    rows.unwrap(PgResultSet.class).getColumnOID(i + 1));
        }
        ResultSetMetaData plain = new PgResultSetMetaData(getConnection().unwrap(BaseConnection.class), columns);
        return new DefaultResultSet(rows) {
            @Override
            public ResultSetMetaData getMetaData() {
                return plain;
            }
        };
    }
}
