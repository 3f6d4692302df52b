#include "config/roles.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::config {

std::string_view name(Role role) {
  return std::array{"both", "prefill", "decode", "auto"}[static_cast<size_t>(role)];
}

Result<Role> parseRole(std::string_view text) {
  for (const Role role : {Role::Both, Role::Prefill, Role::Decode, Role::Auto}) {
    if (lowerCase(text) == name(role)) {
      return role;
    }
  }
  return fail(quote(text) + " is not a role; use both, prefill, decode or auto");
}

Result<void> checkRoles(const Route& route, const std::function<Role(size_t endpoint)>& role_of) {
  for (const Role only : {Role::Prefill, Role::Decode}) {
    const auto has_it = [&](size_t endpoint) { return role_of(endpoint) == only; };
    if (!route.endpoints.empty() && std::ranges::all_of(route.endpoints, has_it)) {
      return fail(fmt::format("the route {} needs an endpoint whose role is {} or both",
                              quote(route.model), only == Role::Prefill ? "decode" : "prefill"));
    }
  }
  if (std::ranges::any_of(route.fallback, [&](const Fallback& fallback) {
        return role_of(fallback.endpoint) != Role::Both;
      })) {
    return fail(
        fmt::format("the fallbacks of the route {} need the role both", quote(route.model)));
  }
  return {};
}

} // namespace warmgate::config
