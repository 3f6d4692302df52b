#pragma once

#include "gateway/host/upstream.h"
#include "gateway/request/client_request.h"
#include "router/effects.h"
#include "router/protocol/rewrite/leg.h"

namespace warmgate::gateway {

// The requests to endpoints that are made from a client's.

// Whether an attempt at this endpoint asks for usage that the client did not ask for.
bool asksUsageAt(const ClientRequest& client, const Upstream& upstream,
                 const router::RewriteOptions& rewrite);

// A large body that must be read or copied is left to `helper`.
http::Request attemptRequest(const ClientRequest& client, const Upstream& upstream,
                             const router::RewriteOptions& rewrite, std::string_view attempt_id,
                             const router::Leg* leg, net::EventLoop& helper);
http::Request prewarmRequest(const Upstream& upstream, const router::PrewarmOrder& order,
                             std::string_view warm_id, const router::Leg* leg,
                             net::EventLoop& helper);

} // namespace warmgate::gateway
