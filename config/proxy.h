#pragma once

#include <optional>
#include <string>

#include "config/address.h"
#include "config/environment.h"

namespace warmgate::config {

// An HTTP proxy that tunnels with CONNECT.
struct Proxy {
  HostPort address;
  std::string authorization; // The header's value, if any. Never print it.

  bool operator==(const Proxy&) const = default;
};

// The proxy that HTTPS_PROXY and NO_PROXY choose for a URL. Loopback and plain HTTP get none.
Result<std::optional<Proxy>> proxyFor(const Url& url, const Environment& environment);

} // namespace warmgate::config
