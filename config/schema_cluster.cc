#include "config/schema_parts.h"

namespace warmgate::config {

// Whoever reads Redis can try guesses at it offline.
constexpr size_t kLeastSecretBytes = 16;

Cluster readCluster(const Setting& section, const Surroundings& around) {
  Cluster cluster;
  std::string password;
  const auto long_secret = [&around](std::string_view variable) {
    return secretFrom(around.environment)(variable).and_then(
        [](const std::string& value) -> Result<std::string, BadSecret> {
          if (trim(value).size() < kLeastSecretBytes) {
            return fail(BadSecret{
                "the secret needs 16 characters or more; make one with: openssl rand -hex 32"});
          }
          return std::string(trim(value));
        });
  };
  section.readMap({
      {"redis", into(cluster.redis, parseRedisUrl), kRequired},
      {"secret_env", into(cluster.secret, long_secret), kRequired},
      {"password_env", into(password, secretFrom(around.environment))},
      {"ca", into(cluster.tls.ca, pemFileFrom(around.folder))},
      {"cert", into(cluster.tls.cert, pemFileFrom(around.folder))},
      {"key", into(cluster.tls.key, pemFileFrom(around.folder))},
  });
  RedisUrl& redis = cluster.redis;
  const Tls& tls = cluster.tls;
  if (!password.empty() && !std::exchange(redis.password, password).empty()) {
    section.complain("the URL has a password, and so has password_env; keep one");
  }
  if (!redis.user.empty() && redis.password.empty()) {
    section.complain("the URL names a user, but there is no password; set password_env");
  }
  if (!redis.address.host.empty() && !redis.tls && (tls.ca || tls.cert || tls.key)) {
    section.complain("ca, cert and key need a rediss:// URL");
  } else if (!tls.cert != !tls.key) {
    section.complain("cert and key go together; one of them is missing");
  }
  return cluster;
}

} // namespace warmgate::config
