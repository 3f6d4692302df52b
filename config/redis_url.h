#pragma once

#include <string>
#include <string_view>

#include "config/address.h"

namespace warmgate::config {

struct RedisUrl {
  bool tls = false;
  HostPort address;
  std::string user;
  std::string password; // Never print it.
  size_t database = 0;

  bool operator==(const RedisUrl&) const = default;
};

// Reads "redis[s]://[[user]:password@]host[:port][/database]", or the same with "valkey". No error
// repeats any part of it.
Result<RedisUrl> parseRedisUrl(std::string_view text);

} // namespace warmgate::config
