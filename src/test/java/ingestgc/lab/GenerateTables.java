package ingestgc.lab;

import static ingestgc.fixture.Programs.unchecked;

import ingestgc.fixture.HostDb;
import ingestgc.fixture.Postgres;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.stream.Stream;
import org.jooq.codegen.DefaultGeneratorStrategy;
import org.jooq.codegen.GenerationTool;
import org.jooq.meta.Definition;
import org.jooq.meta.TableDefinition;
import org.jooq.meta.jaxb.Configuration;
import org.jooq.meta.jaxb.Database;
import org.jooq.meta.jaxb.ForcedType;
import org.jooq.meta.jaxb.Generate;
import org.jooq.meta.jaxb.Generator;
import org.jooq.meta.jaxb.Jdbc;
import org.jooq.meta.jaxb.SchemaMappingType;
import org.jooq.meta.jaxb.Strategy;
import org.jooq.meta.jaxb.Target;

/** Generates jOOQ's table classes from a real server that has Agentset's schema and our migrations. */
public final class GenerateTables {
    public static final Path FOLDER = Path.of("src/generated/java");

    private GenerateTables() {}

    /** It reads the migrations from their files, so it works while the source does not compile against them yet. */
    public static void main(String[] args) throws IOException {
        try (Postgres server = Postgres.start("");
                HostDb db = HostDb.create(server);
                Stream<Path> files = Files.list(Path.of("sql"))) {
            db.sql("create schema ingest_gc");
            files.filter(file -> file.getFileName().toString().matches("\\d+-.*"))
                    .sorted()
                    .forEach(file -> db.sql("begin;" + unchecked(() -> Files.readString(file)) + "commit"));
            generate(db, FOLDER);
        }
    }

    public static void generate(HostDb db, Path folder) {
        Database tables = new Database()
                .withSchemata(
                        new SchemaMappingType().withInputSchema("public"),
                        new SchemaMappingType().withInputSchema("ingest_gc"))
                .withIncludes("ingest_gc\\..*|organization|namespace|ingest_job|document|Webhook|NamespaceWebhook")
                .withIncludePrimaryKeys(false)
                .withIncludeUniqueKeys(false)
                .withIncludeForeignKeys(false)
                .withForcedTypes(
                        new ForcedType().withName("INSTANT").withIncludeTypes("timestamp.*with\\stime\\szone"),
                        new ForcedType().withName("CLOB").withIncludeTypes("USER-DEFINED|.*Status"));
        Generate onlyTables = new Generate()
                .withRecords(false)
                .withRelations(false)
                .withIndexes(false)
                .withSequences(false)
                .withGlobalTableReferences(false)
                .withJavadoc(false)
                .withComments(false)
                .withJooqVersionReference(false)
                .withWhereMethodOverrides(false)
                .withRenameMethodOverrides(false);
        unchecked(() -> {
            GenerationTool.generate(new Configuration()
                    .withJdbc(new Jdbc().withUrl(db.jdbcUrl()))
                    .withGenerator(new Generator()
                            .withDatabase(tables)
                            .withGenerate(onlyTables)
                            .withStrategy(new Strategy().withName(Names.class.getName()))
                            .withTarget(new Target()
                                    .withPackageName("ingestgc.generated")
                                    .withDirectory(folder.toString()))));
            return null;
        });
    }

    /**
     * Agentset's "namespaceId" becomes NAMESPACE_ID. A class ends in Table, since many share a name with one of ours.
     */
    public static final class Names extends DefaultGeneratorStrategy {
        @Override
        public String getJavaIdentifier(Definition definition) {
            return definition.getOutputName().isEmpty()
                    ? super.getJavaIdentifier(definition)
                    : definition
                            .getOutputName()
                            .replaceAll("([a-z])([A-Z])", "$1_$2")
                            .toUpperCase(Locale.ROOT);
        }

        @Override
        public String getJavaClassName(Definition definition, Mode mode) {
            String name = super.getJavaClassName(definition, mode).replace("Namespacewebhook", "NamespaceWebhook");
            return definition instanceof TableDefinition ? name + "Table" : name;
        }

        @Override
        public String getJavaPackageName(Definition definition, Mode mode) {
            return getTargetPackage();
        }
    }
}
