#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "config/config.h"

namespace warmgate::net {
class LastAddresses;
class TlsContext;
} // namespace warmgate::net

namespace warmgate::http {

// A server that we send requests to, and how to reach it.
struct Origin {
  config::HostPort address;
  std::string authority;
  config::Timeouts timeouts;
  std::shared_ptr<const net::TlsContext> tls; // Null for plain HTTP.
  std::optional<config::Proxy> proxy;
  std::vector<config::HostPort> resolvers;
  std::shared_ptr<net::LastAddresses> last_addresses; // Of its first hop. It may be null.
  bool http1_only = false;
  std::string fixed_host; // If set, the address to dial for the name in `address`.

  config::HostPort firstHop() const {
    if (proxy) {
      return proxy->address;
    }
    return fixed_host.empty() ? address : config::HostPort{fixed_host, address.port};
  }
};

} // namespace warmgate::http
