#pragma once

#include <functional>

#include "config/config.h"
#include "config/base/result.h"

namespace warmgate::config {

Result<Role> parseRole(std::string_view text);

// Whether it can hand a prompt's KV to another engine, or take one. A generic one is taken to do
// that as vLLM does.
inline bool canHandOff(EngineKind kind) {
  return !isHosted(kind) && kind != EngineKind::LlamaCpp;
}

// The error says what the route would lack, if its endpoints had these roles.
Result<void> checkRoles(const Route& route, const std::function<Role(size_t endpoint)>& role_of);

} // namespace warmgate::config
