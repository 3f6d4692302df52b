#pragma once

#include "config/config.h"
#include "gateway/http/message.h"
#include "gateway/refusal.h"

namespace warmgate::gateway {

// The token that the request presents, even if that has expired. Null if there is none.
const config::AdminToken* findToken(const config::AdminAccess& access,
                                    const http::RequestHead& head);

// Whether a request may use the admin port. Even on loopback, a web page could otherwise reach it
// through the operator's browser.
Result<void, Refusal> checkAdminAccess(const config::Config& config, const http::RequestHead& head);

} // namespace warmgate::gateway
