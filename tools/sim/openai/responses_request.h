#pragma once

#include "tools/sim/api/request.h"

namespace warmgate::sim {

// For /v1/responses. The request comes with its caller, model and any earlier conversation.
Result<void> readResponsesRequest(const Json& body, const Options& options, Request& request);

} // namespace warmgate::sim
