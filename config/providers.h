#pragma once

#include <optional>
#include <string_view>

#include "config/config.h"

namespace warmgate::config {

// The engine kind of a host that is known to bill for each token. Absent for any other host.
std::optional<EngineKind> providerAt(std::string_view host);

} // namespace warmgate::config
