#include "config/changes.h"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/core.h>

namespace warmgate::config {
namespace {

template <typename Item>
void compareLists(std::string_view list, const std::vector<Item>& before,
                  const std::vector<Item>& after, const auto& name_of, const auto& are_same,
                  std::vector<std::string>& changes) {
  std::map<std::string_view, const Item*> left;
  for (const Item& item : before) {
    left.emplace(std::invoke(name_of, item), &item);
  }
  for (const Item& item : after) {
    const auto earlier = left.extract(std::invoke(name_of, item));
    if (!earlier || !are_same(*earlier.mapped(), item)) {
      changes.push_back(
          fmt::format("{}.{}{}", list, std::invoke(name_of, item), earlier ? "" : " added"));
    }
  }
  for (const auto& [gone, item] : left) {
    changes.push_back(fmt::format("{}.{} removed", list, gone));
  }
}

// A route holds positions, which move when another endpoint is added or removed.
auto withNames(Route route, const Config& config) {
  std::vector<std::string> names;
  for (const size_t position : route.allEndpoints()) {
    names.push_back(config.endpoints[position].name);
  }
  route.endpoints.clear();
  for (Fallback& fallback : route.fallback) {
    fallback.endpoint = 0;
  }
  return std::pair(std::move(route), std::move(names));
}

} // namespace

std::vector<std::string> changesBetween(const Config& before, const Config& after) {
  std::vector<std::string> changes;
  const auto compare = [&](std::string_view name, auto Config::*setting) {
    if (before.*setting != after.*setting) {
      changes.emplace_back(name);
    }
  };
  compare("tls", &Config::tls);
  compare("admin", &Config::admin);
  compare("resolvers", &Config::resolvers);
  compare("drain", &Config::drain);
  compare("keepalive", &Config::keepalive);
  compare("limits", &Config::limits);
  compare("cluster", &Config::cluster);
  compare("tracing", &Config::tracing);
  compare("watch", &Config::watch);
  compare("jwt", &Config::jwt);
  compare("allow_anonymous", &Config::allow_anonymous);
  compare("cors", &Config::cors_origins);
  compareLists("endpoints", before.endpoints, after.endpoints, &Endpoint::name, std::equal_to(),
               changes);
  const size_t before_routes = changes.size();
  compareLists(
      "routes", before.routes, after.routes, &Route::id,
      [&](const Route& old, const Route& now) {
        return withNames(old, before) == withNames(now, after);
      },
      changes);
  if (changes.size() == before_routes &&
      !std::ranges::equal(before.routes, after.routes, {}, &Route::id, &Route::id)) {
    changes.emplace_back("routes reordered");
  }
  compareLists("keys", before.keys, after.keys, &ClientKey::name, std::equal_to(), changes);
  return changes;
}

} // namespace warmgate::config
