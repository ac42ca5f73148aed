import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Stands in for MSK's check with IAM: admits any token, and leaves it for the test to verify. */
public class TokenRecorder implements AuthenticateCallbackHandler {
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {}

  public void handle(Callback[] callbacks) throws IOException {
    for (Callback callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback validator) {
        Files.writeString(Path.of(System.getenv("KAFKA_PLUGINS"), "token"), validator.tokenValue());
        long expiry = System.currentTimeMillis() + 900_000;
        validator.token(new BasicOAuthBearerToken(validator.tokenValue(), Set.of(), expiry, "anyone", 0L));
      }
    }
  }

  public void close() {}
}
