#pragma once

#include <string_view>

#include "gateway/http/stream.h"
#include "gateway/services.h"

// What Warmgate answers by itself.
namespace warmgate::gateway {

// Each responds and gives true if the request is for one of its pages.
// /healthz and /readyz.
bool answerProbe(const Services& services, const http::RequestHead& head,
                 http::ServerStream& client);
// Those, and /v1/models.
bool answerPublicPage(const Services& services, const http::RequestHead& head,
                      http::ServerStream& client);

bool isRead(const http::RequestHead& head);
journal::Code codeOf(const http::ProtocolError& error);
void sendPage(http::ServerStream& client, int status, std::string_view type, std::string_view body);
void sendError(http::ServerStream& client, int status, http::Headers headers, journal::Code code,
               std::string_view message);

} // namespace warmgate::gateway
