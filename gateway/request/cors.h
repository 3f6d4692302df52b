#pragma once

#include <string_view>

#include "config/config.h"
#include "gateway/http/server/stream.h"
#include "gateway/refusal.h"

// Which web pages may call the applications' port.
namespace warmgate::gateway {

// The origin that may read the response, or nothing. Without keys, any other page is refused: its
// browser would spend an endpoint's key for it, whether or not it could read the answer.
Result<std::string_view, Refusal> checkOrigin(const config::Config& config,
                                              const http::RequestHead& head);

// Adds the CORS headers, unless `origin` is empty.
void allowOrigin(std::string_view origin, http::Headers& headers);

// Responds and gives true if the request is a preflight. Browsers send those without a key.
bool answerPreflight(std::string_view origin, const http::RequestHead& head,
                     http::ServerStream& client);

} // namespace warmgate::gateway
