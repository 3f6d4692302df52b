#pragma once

#include "gateway/request/client_request.h"
#include "gateway/runtime/worker.h"

namespace warmgate::gateway {

// What has been read from a request's head. The target points into it.
struct ReadHead {
  std::optional<router::Target> target;
  Result<Caller, Refusal> caller;
  Result<void> identified; // Whether the client's ids are usable.
};

struct AcceptedHead {
  std::shared_ptr<ClientRequest> request; // It has no body yet.
  Account::Permit permit;
};

// Makes every check that needs no body. If they pass, `head` is moved into the request.
Result<AcceptedHead, Refusal> acceptHead(http::RequestHead& head, const ReadHead& read,
                                         const std::shared_ptr<const ConfigSnapshot>& snapshot,
                                         Worker& worker);

} // namespace warmgate::gateway
