#pragma once

#include "tools/sim/api/request.h"

namespace warmgate::sim {

// For /v1/messages and its count_tokens. The request comes with its API, caller and model.
Result<void> readAnthropicRequest(const Json& body, const Options& options, Request& request);

} // namespace warmgate::sim
