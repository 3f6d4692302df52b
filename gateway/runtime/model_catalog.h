#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "gateway/runtime/config_snapshot.h"

namespace warmgate::gateway {

// The model names that clients can use: those that routes spell out, and those that endpoints list
// behind a pattern.
class ModelCatalog {
public:
  void learn(router::EndpointId endpoint, std::shared_ptr<const router::ModelNames> listed);
  void forget(router::EndpointId endpoint);
  std::set<std::string> names(const ConfigSnapshot& setup) const;

private:
  mutable std::mutex mutex_;
  std::map<router::EndpointId, std::shared_ptr<const router::ModelNames>> listed_;
};

} // namespace warmgate::gateway
