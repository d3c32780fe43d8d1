package ingestgc.host;

import static org.jooq.impl.DSL.field;
import static org.jooq.impl.DSL.inline;
import static org.jooq.impl.DSL.table;

import java.util.Arrays;
import java.util.List;
import org.jooq.DSLContext;
import org.jooq.Field;
import org.jooq.QueryPart;
import org.jooq.SQLDialect;
import org.jooq.Table;
import org.jooq.impl.DSL;

/**
 * The host's tables as the rule sees them, under the aliases j, d, n and o. jOOQ composes and renders the SQL, and
 * {@link Transaction} runs it, so that nothing is rendered while a lock is held.
 */
public final class Host {
    public static final Table<?> JOB = table("public.ingest_job j");
    public static final Field<String> JOB_ID = text("j.id");
    public static final Field<String> JOB_NAMESPACE = text("j.\"namespaceId\"");
    public static final Field<String> JOB_STATUS = text("j.status");
    public static final Field<String> JOB_UPDATED = text("j.\"updatedAt\"");

    public static final Table<?> DOCUMENT = table("public.document d");
    public static final Field<String> DOCUMENT_JOB = text("d.\"ingestJobId\"");

    public static final Field<String> NAMESPACE_ID = text("n.id");
    public static final Field<String> NAMESPACE_STATUS = text("n.status");
    public static final Field<String> ORGANIZATION_ID = text("o.id");
    public static final Field<String> ORGANIZATION_STATUS = text("o.status");

    /** A namespace with its organization. */
    public static final Table<?> OWNERS =
            table("(public.namespace n join public.organization o on o.id = n.\"organizationId\")");

    /** A value that is bound when the statement runs. jOOQ would fill a plain question mark in itself. */
    public static final Field<String> BIND = field("{0}", String.class, DSL.raw("?"));

    private static final DSLContext POSTGRES = DSL.using(SQLDialect.POSTGRES);

    static {
        // Inside the initialiser, so that other threads wait: jOOQ's own initialisers depend on each other in circles,
        // and two threads that entered them at once could deadlock.
        sql("{0}", JOB_ID.in(literals(List.of(""))));
    }

    private Host() {}

    /** Initialises this class, and with it jOOQ. */
    public static void load() {}

    /** Renders a template, in which {0} stands for the first part. Its question marks stay, to be bound later. */
    public static String sql(String template, QueryPart... parts) {
        QueryPart[] all = Arrays.copyOf(parts, parts.length + 1);
        all[parts.length] = BIND;
        return POSTGRES.render(DSL.sql(template.replace("?", "{" + parts.length + "}"), all));
    }

    /** Literals that read the same whatever {@code standard_conforming_strings} says. */
    public static List<Field<String>> literals(List<String> values) {
        return values.stream()
                .map(value -> field("E{0}", String.class, inline(value.replace("\\", "\\\\"))))
                .toList();
    }

    private static Field<String> text(String column) {
        return field(column, String.class);
    }
}
