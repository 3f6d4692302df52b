#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "gateway/http/message.h"
#include "router/hash.h"

// Which of a client's headers and query parameters reach an endpoint.
namespace warmgate::gateway {

struct Forwarding {
  bool passes_credential = false;
  bool passes_extras = false;  // Cookies, and tokens that no provider's API has.
  bool to_third_party = false; // It gets only the headers that its API has.
  bool has_key = false;        // The client is a tenant, who may not steer the engine.
  bool for_prewarm = false;
};

http::Headers headersToForward(const http::Headers& headers, const Forwarding& forwarding);
std::string targetWithoutCredentials(const http::RequestHead& head);
// Turns the target of Azure's clients into the usual one. The body's `model` still decides.
void normalizeAzureTarget(http::RequestHead& head);
// For a copy that is stored: it has no credential and no query.
http::RequestHead headToStore(const http::RequestHead& head);

// A hash of every header and parameter that may identify the client. Zero if there is none.
router::Hash credentialOf(const http::RequestHead& head, const router::Hasher& hasher);

// Calls `visit(name, value, text)` for each parameter of the query. The first two are decoded.
void forEachParameter(
    const http::RequestHead& head,
    const std::function<void(const std::string&, const std::string&, std::string_view)>& visit);

} // namespace warmgate::gateway
