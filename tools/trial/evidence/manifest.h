#pragma once

#include "config/base/json.h"
#include "tools/trial/options.h"

// What a reader needs in order to run a trial again.
namespace warmgate::trial {

// This program: its version, its revision and the SHA-256 of its file.
Json toolJson();
// The calls that are offered, apart from their rate. What does not apply to them is null.
Json shapeJson(const Options& options);

} // namespace warmgate::trial
