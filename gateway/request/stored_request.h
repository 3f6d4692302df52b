#pragma once

#include <string_view>

#include "gateway/refusal.h"
#include "gateway/request/client_request.h"
#include "gateway/runtime/services.h"

// Requests that stay in memory, so that endpoints can be warmed with no call at hand.
namespace warmgate::gateway {

// Gives the router a copy of a call's first `length` bytes, which leaves out the call's own part.
void keepPrefix(const ClientRequest& call, const config::Route& route, size_t length,
                Services& services);

// Keeps the body of a call that is being sent, in place of its conversation's earlier turn.
void keepTurn(ClientRequest& call, const config::Route& route, const router::Decision& decision,
              Services& services);
// Null if it cannot be read. Its pre-warms are for the operator's sake, so no key pays for them.
std::shared_ptr<const router::Request> readTurn(const LastTurn& turn, const config::Route& route,
                                                const router::Hasher& hasher);

// Reads a request body that an operator wants kept warm. Its API is inferred from its members. With
// a key's name, it is warmed in that key's part of the cache, and at its cost. It gives a pin for
// each side of its route.
Result<std::vector<router::Pin>, Refusal> readPin(std::string_view body, router::PrefixHint hint,
                                                  std::string_view key_name,
                                                  const ConfigSnapshot& snapshot,
                                                  const router::Hasher& hasher);
// The error names the route, the file and the cause.
Result<void> checkPinned(const ConfigSnapshot& snapshot);
// The router must be configured with this snapshot.
void pinConfigured(const ConfigSnapshot& snapshot, Services& services);

} // namespace warmgate::gateway
