#pragma once

#include "tools/sim/api/request.h"

namespace warmgate::sim {

// For chat and text completions. The request comes with its API, caller and model.
Result<void> readOpenAiRequest(const Json& body, const Options& options, Request& request);

} // namespace warmgate::sim
