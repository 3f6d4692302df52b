#pragma once

#include <set>
#include <string>
#include <tuple>

#include "config/config.h"

namespace warmgate::config {

// The endpoints of one route that may be sent a client's own credential.
class CredentialScope {
public:
  CredentialScope(const Config& config, const Route& route);

  bool includes(const Endpoint& endpoint, ApiFamily family) const;
  // Whether the endpoint may get cookies and other tokens that are not part of a provider's API.
  // The operator's own engines may need them, even when Warmgate has client keys.
  bool includesForExtras(const Endpoint& endpoint) const;

private:
  using Origins = std::set<std::tuple<bool, std::string, uint16_t>, std::less<>>;

  static Origins originsOf(const Config& config, const Route& route, ApiFamily family);

  bool has_keys_;
  Origins openai_;
  Origins anthropic_;
  Origins own_;
};

} // namespace warmgate::config
