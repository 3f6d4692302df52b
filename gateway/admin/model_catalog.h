#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/setup.h"

namespace warmgate::gateway {

// The model names that clients can use: those that routes spell out, and those that endpoints list
// behind a pattern.
class ModelCatalog {
public:
  // From the endpoint's answer to `GET /v1/models`.
  void learn(router::EndpointId endpoint, std::string_view json);
  void forget(router::EndpointId endpoint);
  std::set<std::string> names(const Setup& setup) const;

private:
  mutable std::mutex mutex_;
  std::map<router::EndpointId, std::vector<std::string>> listed_;
};

} // namespace warmgate::gateway
