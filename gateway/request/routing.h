#pragma once

#include "gateway/refusal.h"
#include "gateway/request/client_request.h"
#include "gateway/runtime/services.h"
#include "gateway/tenant/owner.h"

// What must be settled about a scanned request before the router sees it.
namespace warmgate::gateway {

struct Destination {
  const config::Route* route = nullptr;
  std::string pinned;           // The endpoint that holds its stored state, if any.
  bool estimates_count = false; // It counts tokens, and no endpoint can.
};

// A lookup for the stored ids that the request names. Null if it names none.
std::shared_ptr<OwnerLookup> ownersToFind(const ClientRequest& request);
inline bool namesStoredState(const ClientRequest& request) {
  const router::ScannedBody& scan = request.parsed.scan;
  return !request.stored_id.empty() || !scan.references.empty() || !scan.file_ids.empty();
}
// `stored` has been looked up, or is null. `session` is the client's id for it, if any.
Result<Destination, Refusal> destinationOf(const ClientRequest& request, const OwnerLookup* stored,
                                           std::string_view session);
router::Scope scopeOf(const ClientRequest& request, const ConfigSnapshot& snapshot,
                      const config::Route& route);
// What keeps its key's prompts apart in an engine's cache. Empty if the body needs no edit.
std::string cacheSaltOf(const ClientRequest& request, const config::Route& route);
// The router's refusal, with what else is known of its cause.
Refusal explain(const router::Decision& decision, const ConfigSnapshot& snapshot,
                const config::Route& route);

} // namespace warmgate::gateway
