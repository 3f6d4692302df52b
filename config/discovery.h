#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/config.h"

namespace warmgate::config {

// The sorted addresses of each name that has some.
using Addresses = std::map<std::string, std::vector<std::string>>;

// Puts one endpoint, NAME@ADDRESS, for each address in place of one that discovers. One whose name
// has no address yet stays as it is, so that no route is ever empty.
Config withDiscovered(const Config& declared, const Addresses& addresses);

} // namespace warmgate::config
