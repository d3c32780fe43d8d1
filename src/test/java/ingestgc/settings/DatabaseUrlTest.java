package ingestgc.settings;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ingestgc.db.ConnectionSettings;
import java.net.URLEncoder;
import java.util.Random;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DatabaseUrlTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            postgresql://postgres:password@localhost:5432/app.agentset.ai | localhost:5432/app.agentset.ai | {password=password, sslmode=prefer, user=postgres}
            postgresql://postgres.abcdef:p%40ss+word@pooler.example:6543/postgres?pgbouncer=true&connection_limit=1&pool_timeout=5 | pooler.example:6543/postgres | {password=p@ss+word, sslmode=prefer, user=postgres.abcdef}
            postgres://u:p@db.example/app?sslmode=require&channel_binding=require | db.example/app | {channelBinding=require, password=p, sslmode=require, user=u}
            "postgresql://u:p@[::1]:5432/app?schema=public" | [::1]:5432/app | {password=p, sslmode=prefer, user=u}
            jdbc:postgresql://h/app?user=u&password=a+b%2B@&ApplicationName=x | h/app | {ApplicationName=x, password=a b+@, sslmode=prefer, user=u}
            POSTGRES://u:p@s:s@my_host/a+b%20c | my_host/a%2Bb+c | {password=p@s:s, sslmode=prefer, user=u}
            postgres://a,b:5433/app?target_session_attrs=read-write&unheard_of=1 | a,b:5433/app | {sslmode=prefer, targetServerType=primary}
            postgres://h/app?sslmode=require&sslrootcert=ca.pem | h/app | {sslmode=verify-ca, sslrootcert=ca.pem}
            postgres://h/app?sslaccept=strict&sslcert=ca.pem | h/app | {sslmode=verify-full, sslrootcert=ca.pem}
            postgres://h/app?sslmode=no-verify&sslcert=me.crt&sslkey=me.key | h/app | {sslcert=me.crt, sslkey=me.key, sslmode=require}
            postgres://h/app?sslrootcert=system | h/app | {sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory, sslmode=verify-full}
            """)
    void everySpellingReachesTheDriverWithItsMeaning(String url, String target, String properties) {
        ConnectionSettings settings = DatabaseUrl.parse(url);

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
            postgres://u:hunter2@/d | host or port
            postgres://u:hunter2@h/d?sslmode=on | sslmode must be one of
            postgres://u:hunter2@h/d?sslmod=require | did you mean sslmode?
            postgres://u:hunter2@h/d?chanel_binding=require | did you mean channel_binding?
            postgres://u:hunter2@h/d?sslcrl=x | sslcrl is not supported
            postgres://u:hunter2@h/d?dbname=other | dbname is not supported
            """)
    void aBadUrlIsRefusedWithoutQuotingIt(String url, String message) {
        assertThatThrownBy(() -> DatabaseUrl.parse(url))
                .isInstanceOf(BadUsage.class)
                .hasMessageContainingAll("DATABASE_URL", message)
                .hasMessageNotContaining("hunter2");
    }

    @Test
    void anyEncodedPasswordComesBackWhole() {
        Random random = new Random(1);
        for (int i = 0; i < 500; i++) {
            String password = random.ints(12, 1, 300)
                    .collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append)
                    .toString();
            String url = "postgres://u:" + URLEncoder.encode(password, UTF_8).replace("+", "%20") + "@h/d";

            assertThat(DatabaseUrl.parse(url).properties()).containsEntry("password", password);
        }
    }
}
