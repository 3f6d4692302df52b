#include "config/redis_url.h"

#include "config/values.h"

namespace warmgate::config {

constexpr uint16_t kUsualPort = 6379;
constexpr size_t kMaxDatabase = 65'535;

Result<RedisUrl> parseRedisUrl(std::string_view text) {
  constexpr size_t kNone = std::string_view::npos;
  const size_t scheme_end = text.find("://");
  const std::string scheme = scheme_end == kNone ? "" : lowerCase(text.substr(0, scheme_end));
  RedisUrl url{.tls = scheme == "rediss" || scheme == "valkeys"};
  if (!url.tls && scheme != "redis" && scheme != "valkey") {
    return fail("expected a URL that starts with redis://, or with rediss:// for TLS");
  }
  text.remove_prefix(scheme_end + 3);
  if (const size_t at = text.rfind('@'); at != kNone) {
    const std::string_view credential = text.substr(0, at);
    const size_t colon = credential.find(':');
    url.user = percentDecoded(credential.substr(0, colon));
    url.password = colon == kNone ? "" : percentDecoded(credential.substr(colon + 1));
    text.remove_prefix(at + 1);
  }
  const std::string_view authority = text.substr(0, text.find('/'));
  const std::string_view path = text.substr(std::min(authority.size() + 1, text.size()));
  const auto address = parseHostPortOr(authority, kUsualPort);
  if (!address || address->port == 0) {
    return fail("expected a host, and a port from 1 to 65535 unless it is 6379, as in "
                "redis://10.0.0.5:6379");
  }
  const auto database = path.empty() ? 0 : countFrom(0, kMaxDatabase)(path);
  if (!database) {
    return fail("only a database's number may follow the host, as in redis://10.0.0.5/2");
  }
  url.address = *address;
  url.database = *database;
  return url;
}

} // namespace warmgate::config
