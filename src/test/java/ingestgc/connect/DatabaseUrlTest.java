package ingestgc.connect;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.input.UsageException;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DatabaseUrlTest {
    private static ConnectionSettings parse(String url) {
        return DatabaseUrl.parse(url == null ? Map.of() : Map.of("DATABASE_URL", url));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            postgresql://postgres:password@localhost:5432/app.agentset.ai | localhost:5432/app.agentset.ai \
            | {password=password, sslmode=prefer, user=postgres}
            postgresql://postgres.abcdef:p%40ss+word@pooler.example:6543/postgres\
            ?pgbouncer=true&connection_limit=1&pool_timeout=5 | pooler.example:6543/postgres | \
            {password=p@ss+word, sslmode=prefer, user=postgres.abcdef}
            postgres://u:p@db.example/app?sslmode=no-verify&channel_binding=require | db.example/app \
            | {channelBinding=require, password=p, sslmode=require, user=u}
            "postgresql://u:p@[::1]:5432/app?schema=public" | [::1]:5432/app | {password=p, sslmode=prefer, user=u}
            jdbc:postgresql://h/app?user=u&password=a+b%2B@&ApplicationName=x | h/app \
            | {ApplicationName=x, password=a b+@, sslmode=prefer, user=u}
            POSTGRES://u:p@s:s@my_host/a+b%20c | my_host/a%2Bb+c | {password=p@s:s, sslmode=prefer, user=u}
            postgres://a,b:5433/app?target_session_attrs=read-write&unheard_of=1 | a,b:5433/app \
            | {sslmode=prefer, targetServerType=primary}
            postgres://h/app?sslmode=require&sslrootcert=ca.pem | h/app | {sslmode=verify-full, sslrootcert=ca.pem}
            postgres://h/app?sslaccept=strict&sslcert=ca.pem | h/app | {sslmode=verify-full, sslrootcert=ca.pem}
            postgres://h/app?sslmode=require&sslcert=ca.pem&sslidentity=me.p12 | h/app \
            | {sslkey=me.p12, sslmode=verify-full, sslrootcert=ca.pem}
            postgres://h/app?options=-c+work_mem%3D8MB&application_name=a%2Bb | h/app \
            | {ApplicationName=a+b, options=-c work_mem=8MB, sslmode=prefer}
            postgres://u:p@h/app?password=&sslmode=&schema= | h/app | {password=p, sslmode=prefer, user=u}
            postgres://u:%2Fp@h/app | h/app | {password=/p, sslmode=prefer, user=u}
            postgres://h/app?sslrootcert=system | h/app \
            | {sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory, sslmode=verify-full}
            """)
    void everySpellingReachesTheDriverWithItsMeaning(String url, String target, String properties) {
        ConnectionSettings settings = parse(url);

        assertThat(settings).hasToString("jdbc:postgresql://" + target);
        assertThat(new TreeMap<>(settings.properties())).hasToString(properties);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
             | it is not set
            mysql://u:hunter2@h/d | expected a postgresql:// URL
            postgres://u:hunter2/x@h/d | percent-encode
            postgres://u:hunter2#x@h/d | percent-encode
            postgres://u:12?hunter2=x@h/d | percent-encode
            postgres://u:x@hunter2/y@h/d | percent-encode
            postgres://u:hunter2%zz@h/d | two hex digits
            postgres://u:hunter2@h:70000/d | host or port
            postgres://u:hunter2@/d | Unix socket or no host
            postgres:///d | Unix socket or no host
            postgres://u:hunter2@:5432/d | Unix socket or no host
            postgres://u:hunter2@/d?host=/var/run/postgresql | Unix socket
            postgres://u:hunter2@localhost/d?host=%2Fcloudsql%2Fa:b:c | Unix socket
            postgres://u:hunter2@%2Fvar%2Frun%2Fpostgresql/d | Unix socket
            socket://u:hunter2@/var/run/postgresql?db=d | Unix socket
            /var/run/postgresql d | Unix socket
            postgres://u:hunter2\uFFFD\uFFFD@h/d | LC_ALL=C.UTF-8
            postgres://u:hunter2%FC@h/d | percent-encode it as UTF-8
            postgres://u:hunter2@h/d?connect_timeout=30s | connect_timeout must be a number of seconds
            postgres://u:hunter2@h/d?uselibpqcompat=true&sslmode=verify-ca | needs sslrootcert
            postgres://u:hunter2@h/d?sslrootcert=system&sslidentity=me.p12 | requires the server's CA certificate
            postgres://u:hunter2@h/d?sslcert=missing.crt&sslkey=missing.key | cannot read sslkey or sslcert: missing.key
            postgres://u:hunter2@h/d?sslmode=on | sslmode must be one of
            postgres://u:hunter2@h/d?sslmod=require | did you mean sslmode?
            postgres://u:hunter2@h/d?chanel_binding=require | did you mean channel_binding?
            postgres://u:hunter2@h/d?sslcrl=x | sslcrl is not supported
            postgres://u:hunter2@h/d?dbname=other | dbname is not supported
            """)
    void aBadUrlIsRefusedWithoutQuotingIt(String url, String message) {
        assertThatThrownBy(() -> parse(url))
                .isInstanceOf(UsageException.class)
                .hasMessageContainingAll("DATABASE_URL", message)
                .hasMessageNotContaining("hunter2");
    }

    /** In the driver's words, require encrypts without checking, and verify-ca leaves out the host name. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sslmode=disable | verify-full | disable
            sslmode=allow | '' | verify-full
            sslmode=prefer | '' | verify-full
            sslmode=require | disable | verify-full
            sslmode=verify-ca&sslrootcert=ca.pem | '' | verify-full
            sslmode=no-verify&sslrootcert=ca.pem | '' | require
            sslmode=require&sslaccept=accept_invalid_certs | '' | verify-full
            sslmode=require&ssl=no-verify | '' | verify-full
            sslrootcert=ca.pem | disable | verify-full
            sslrootcert=ca.pem&ssl=0 | '' | verify-full
            sslnegotiation=direct | '' | verify-full
            ssl=true | '' | verify-full
            ssl=1 | '' | verify-full
            ssl=0 | require | disable
            ssl=no-verify | verify-full | require
            uselibpqcompat=true&sslmode=disable | '' | disable
            uselibpqcompat=true&sslmode=prefer | '' | require
            uselibpqcompat=true&sslmode=require | '' | require
            uselibpqcompat=true&sslmode=require&sslrootcert=ca.pem | '' | verify-ca
            uselibpqcompat=true&sslmode=verify-ca&sslrootcert=ca.pem | '' | verify-ca
            uselibpqcompat=true&sslmode=no-verify | '' | verify-full
            uselibpqcompat=true&sslrootcert=ca.pem | '' | verify-full
            uselibpqcompat=false&sslmode=require | '' | verify-full
            uselibpqcompat=true | require | verify-full
            sslmode= | prefer | verify-full
            '' | verify-ca | verify-full
            '' | no-verify | require
            '' | disable | disable
            '' | allow | prefer
            '' | '' | prefer
            """)
    void tlsIsAsStrictAsInAgentset(String query, String pgSslMode, String mode) {
        Map<String, String> environment = Map.of("DATABASE_URL", "postgres://h/d?" + query, "PGSSLMODE", pgSslMode);

        assertThat(DatabaseUrl.parse(environment).properties()).containsEntry("sslmode", mode);
    }

    @ParameterizedTest
    @CsvSource({
        "'', prefer",
        "ssl=false, prefer",
        "ssl, verify-full",
        "sslmode=allow, allow",
        "sslmode=prefer, prefer",
        "sslmode=require, require",
        "sslmode=verify-ca, verify-ca",
        "sslrootcert=ca.pem, prefer",
        "sslmode=require&sslrootcert=ca.pem, verify-ca"
    })
    void aJdbcUrlKeepsItsOwnModeWhateverPgSslModeSays(String query, String mode) {
        Map<String, String> environment =
                Map.of("DATABASE_URL", "jdbc:postgresql://h/d?" + query, "PGSSLMODE", "verify-full");

        assertThat(DatabaseUrl.parse(environment).properties()).containsEntry("sslmode", mode);
    }

    @Test
    void aMistypedPgSslModeIsRefused() {
        assertThatThrownBy(() -> DatabaseUrl.parse(Map.of("DATABASE_URL", "postgres://h/d", "PGSSLMODE", "verify")))
                .isInstanceOf(UsageException.class)
                .hasMessageStartingWith("PGSSLMODE must be one of");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "schema=staging",
                "schema=Public",
                "schema=staging&schema=public",
                "currentSchema=staging,public",
                "currentSchema=%22Public%22",
                "search_path=public2",
                "options=-c+search_path%3Dstaging",
                "options=-csearch_path=$user,staging",
                "options=--SEARCH-PATH=staging",
                "options=-c%20search_path=public%20-c%20search_path=staging"
            })
    void aUrlForAnotherSchemaIsRefused(String query) {
        assertThatThrownBy(() -> parse("postgres://h/d?" + query))
                .isInstanceOf(UsageException.class)
                .hasMessageContaining("points at another schema");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "schema=public",
                "currentSchema=PUBLIC,extensions",
                "options=-c+search_path=%22$user%22,%5C+public+-c+work_mem=8MB"
            })
    void aUrlThatLeadsToPublicIsTaken(String query) {
        assertThat(parse("postgres://h/d?" + query)).hasToString("jdbc:postgresql://h/d");
    }

    @ParameterizedTest
    @CsvSource({"'', 20", "connect_timeout=30, 30", "connect_timeout=0, 300", "connectTimeout=2&loginTimeout=8.5, 9"})
    void theUrlSetsTheLoginTimeout(String query, int seconds) {
        assertThat(parse("postgres://h/d?" + query).loginTimeout()).isEqualTo(Duration.ofSeconds(seconds));
    }

    @Test
    void anyEncodedPasswordComesBackWhole() {
        Random random = new Random(1);
        for (int i = 0; i < 500; i++) {
            String password = random.ints(12, 1, 300)
                    .collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append)
                    .toString();
            String url = "postgres://u:" + URLEncoder.encode(password, UTF_8).replace("+", "%20") + "@h/d";

            assertThat(parse(url).properties()).containsEntry("password", password);
        }
    }
}
