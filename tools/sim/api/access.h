#pragma once

#include "gateway/http/headers.h"
#include "tools/sim/api/request.h"

namespace warmgate::sim {

// Checks the key and the other headers that every /v1 request needs.
Result<Caller, ApiError> admitCaller(const http::Headers& headers, const Options& options);

} // namespace warmgate::sim
