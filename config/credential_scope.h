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

  bool includes(const Endpoint& endpoint, bool for_anthropic_api) const;

private:
  using Origins = std::set<std::tuple<bool, std::string, uint16_t>, std::less<>>;

  static Origins originsOf(const Config& config, const Route& route, bool for_anthropic_api);

  bool has_keys_;
  Origins openai_;
  Origins anthropic_;
};

} // namespace warmgate::config
