#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "router/orders.h"

namespace warmgate::gateway {

// The model names that clients can use: those that routes spell out, and those that endpoints list
// behind a pattern.
class ModelCatalog {
public:
  // From the endpoint's answer to `GET /v1/models`.
  void learn(router::EndpointId endpoint, std::string_view json);
  std::set<std::string> names(const config::Config& config) const;

private:
  mutable std::mutex mutex_;
  std::map<router::EndpointId, std::vector<std::string>> listed_;
};

} // namespace warmgate::gateway
