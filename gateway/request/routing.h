#pragma once

#include <optional>

#include "gateway/request/client_request.h"
#include "gateway/tenant/owner.h"
#include "gateway/refusal.h"
#include "gateway/runtime/services.h"

// What must be settled about a scanned request before the router sees it.
namespace warmgate::gateway {

struct Destination {
  const config::Route* route = nullptr;
  std::optional<router::EndpointId> pinned;
};

// `stored` has been looked up for each id that the request names. It is null if there is none.
Result<Destination, Refusal> destinationOf(const ClientRequest& request, const OwnerLookup* stored);
router::Scope scopeOf(const ClientRequest& request, const ConfigSnapshot& setup, const config::Route& route,
                      const router::Hasher& hasher);
router::QosClass qosOf(const ClientRequest& request, const router::Hasher& hasher);
// The router's refusal, with what else is known of its cause.
Refusal explain(const router::Decision& decision, const LiveConfig& setup, const config::Route& route);

} // namespace warmgate::gateway
