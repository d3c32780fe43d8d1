package ingestgc.db;

import static ingestgc.lab.Programs.unchecked;
import static org.assertj.core.api.Assertions.assertThat;

import ingestgc.Scenario;
import ingestgc.host.HostTables;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class DeclaredTest extends Scenario {
    @Test
    void everyDeclaredColumnHasTheTypeOfTheRealOne() {
        cli("migrate").ok();
        Map<String, String> spellings = Map.of("clob", "text", "instant", "timestamptz", "double", "float8");

        for (Class<?> holder : List.of(HostTables.class, Tables.class)) {
            List<Object> constants = Stream.of(holder.getFields())
                    .map(field -> unchecked(() -> field.get(null)))
                    .toList();
            assertThat(constants)
                    .filteredOn(Declared.class::isInstance)
                    .map(Declared.class::cast)
                    .isNotEmpty()
                    .allSatisfy(table -> assertThat(table.fields()).allSatisfy(column -> {
                        String type = column.getDataType().getTypeName();
                        assertThat(db.sql(
                                        "select atttypid = ?::regtype from pg_attribute where attrelid = ?::regclass and attname = ?",
                                        type.endsWith("Status") ? '"' + type + '"' : spellings.getOrDefault(type, type),
                                        (holder == Tables.class ? "ingest_gc" : "public") + ".\"" + table.storedName
                                                + '"',
                                        column.getName()))
                                .as("%s %s", column, type)
                                .containsExactly("t");
                    }));
        }
    }
}
