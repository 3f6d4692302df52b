#pragma once

#include <string>

#include "gateway/admin/exposition.h"
#include "gateway/runtime/config_snapshot.h"

// The admin port's views of each key and each route. Of many keys they show those that have spent
// most this month.
namespace warmgate::gateway {

std::string labelsOf(const config::Route& route);
void writeKeysAndRoutes(Exposition& out, const ConfigSnapshot& snapshot);
// For /v1/keys.
std::string keysJson(const ConfigSnapshot& snapshot);

} // namespace warmgate::gateway
