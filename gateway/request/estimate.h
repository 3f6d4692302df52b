#pragma once

#include "gateway/request/client_request.h"

namespace warmgate::gateway {

// What a scanned request may cost at the dearest endpoint of its route. It fails if its key's
// budget is in dollars, and some endpoint has no price for it.
Result<Estimate, Refusal> estimateOf(const ClientRequest& request, const config::Route& route,
                                     int32_t day);

} // namespace warmgate::gateway
