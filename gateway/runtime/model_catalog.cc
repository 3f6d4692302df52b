#include "gateway/runtime/model_catalog.h"

#include <algorithm>

namespace warmgate::gateway {

void ModelCatalog::learn(router::EndpointId endpoint,
                         std::shared_ptr<const router::ModelNames> listed) {
  const std::lock_guard lock(mutex_);
  listed_[endpoint] = std::move(listed);
}

void ModelCatalog::forget(router::EndpointId endpoint) {
  const std::lock_guard lock(mutex_);
  listed_.erase(endpoint);
}

std::set<std::string> ModelCatalog::names(const ConfigSnapshot& setup) const {
  std::set<std::string> names;
  const std::lock_guard lock(mutex_);
  for (const config::Route& route : setup.routes) {
    if (!route.isGlob()) {
      names.insert(route.model);
      continue;
    }
    for (const size_t endpoint : route.endpoints) {
      if (const auto listed = listed_.find(endpoint); listed != listed_.end() && listed->second) {
        std::ranges::copy_if(*listed->second, std::inserter(names, names.end()),
                             [&route](const std::string& name) { return route.matches(name); });
      }
    }
  }
  return names;
}

} // namespace warmgate::gateway
