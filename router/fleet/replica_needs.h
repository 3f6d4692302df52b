#pragma once

#include "router/endpoint/endpoints.h"

namespace warmgate::router {

// How many engines a route's load asks for, for each role that its own endpoints have. It is the
// most that any one resource needs, with room to spare. `paused_bytes` are of its paused turns.
void addReplicaNeeds(const Pool& pool, const Endpoints& endpoints, size_t paused_bytes,
                     MonoTime now, std::vector<ReplicaNeed>& needs);

} // namespace warmgate::router
