#pragma once

#include "gateway/request/client_request.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// All that can be decided before a call's body is read. `identified` is whether its ids are usable.
// The result has its tenant's permit in `permit`.
Result<std::shared_ptr<ClientRequest>, Refusal>
acceptHead(http::RequestHead& head, const std::optional<router::Target>& target,
           const Result<const Tenant*, Refusal>& tenant, const Result<void>& identified,
           std::shared_ptr<const ConfigSnapshot> snapshot, Services& services,
           RateLimiter::Permit& permit);

} // namespace warmgate::gateway
