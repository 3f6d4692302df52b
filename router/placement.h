#pragma once

#include <deque>

#include "router/endpoint.h"

namespace warmgate::router {

// Calls that share a long prefix go to the same endpoint of their route, and others to the least
// loaded. If none can take calls, gives the code to refuse with.
Result<Endpoint*, journal::Code> place(const Call& call, std::deque<Endpoint>& endpoints,
                                       PrefixIndex& index, bool can_queue);

} // namespace warmgate::router
