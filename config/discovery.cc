#include "config/discovery.h"

#include <algorithm>

namespace warmgate::config {

Config withDiscovered(const Config& declared, const Addresses& addresses) {
  Config config = declared;
  config.endpoints.clear();
  std::vector<size_t> starts; // Of each declared endpoint's positions, and then their end.
  for (const Endpoint& endpoint : declared.endpoints) {
    starts.push_back(config.endpoints.size());
    const auto found = addresses.find(endpoint.url.address.host);
    if (!endpoint.discovers || found == addresses.end()) {
      config.endpoints.push_back(endpoint);
      continue;
    }
    for (const std::string& address : found->second) {
      Endpoint& replica = config.endpoints.emplace_back(endpoint);
      replica.name += "@" + address;
      replica.address = address;
    }
  }
  starts.push_back(config.endpoints.size());
  for (Route& route : config.routes) {
    if (std::ranges::any_of(route.allEndpoints(),
                            [&](size_t own) { return declared.endpoints[own].discovers; })) {
      route.lineage = std::hash<std::string>()(config.digest + route.model) | 1U;
    }
    for (const size_t own : std::exchange(route.endpoints, {})) {
      for (size_t position = starts[own]; position < starts[own + 1]; ++position) {
        route.endpoints.push_back(position);
      }
    }
    for (const Fallback& entry : std::exchange(route.fallback, {})) {
      for (size_t position = starts[entry.endpoint]; position < starts[entry.endpoint + 1];
           ++position) {
        route.fallback.push_back({position, entry.model, entry.after});
      }
    }
  }
  return config;
}

} // namespace warmgate::config
