#pragma once

#include <functional>

#include "config/base/result.h"
#include "config/config.h"

namespace warmgate::config {

Result<Role> parseRole(std::string_view text);

// The error says what the route would lack, if its endpoints had these roles.
Result<void> checkRoles(const Route& route, const std::function<Role(size_t endpoint)>& role_of);

} // namespace warmgate::config
