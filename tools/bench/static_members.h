#pragma once

#include "router/router.h"

namespace warmgate::router {

// For tests and benchmarks, whose configs outlive their routers.

// Each endpoint is its own only member, with its position as its id.
inline Members membersByPosition(const config::Config& config) {
  Members members;
  for (const config::Endpoint& endpoint : config.endpoints) {
    members.push_back({{members.size(), endpoint}});
  }
  return members;
}

template <typename T>
std::shared_ptr<const T> unowned(const T& object) {
  return {&object, [](const T*) {}};
}

inline void configureByPosition(Router& router, const config::Config& config) {
  router.configure(unowned(config), membersByPosition(config));
}

} // namespace warmgate::router
