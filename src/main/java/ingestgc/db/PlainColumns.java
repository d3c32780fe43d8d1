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
 * Hides which table each column of a result comes from. jOOQ asks for that, and the driver would look it up in the
 * catalog, at the cost of two more round trips for each new statement. We need only the columns' names and types.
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
