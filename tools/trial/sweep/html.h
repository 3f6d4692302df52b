#pragma once

#include <string>

#include "config/base/json.h"

namespace warmgate::trial {

// One page that needs no other file and runs no script. `dashboard` may be null.
std::string reportHtml(const Json& acceptance, const Json& dashboard);

} // namespace warmgate::trial
