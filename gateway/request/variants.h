#pragma once

#include "gateway/request/client_request.h"

namespace warmgate::gateway {

// The side of a route that a request's conversation is on. `session` is its client's id for that,
// if any. The choice needs no secret and no memory, so it is the same at every gateway.
const config::Route& sideOf(const config::Route& route, const ClientRequest& request,
                            std::string_view session);

} // namespace warmgate::gateway
