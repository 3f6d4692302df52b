#pragma once

#include <string_view>

#include "gateway/http/server/stream.h"
#include "gateway/refusal.h"
#include "gateway/runtime/services.h"

// What Warmgate answers by itself.
namespace warmgate::gateway {

// Each `answer` function responds and returns true if the request is for one of its paths.
// /healthz and /readyz.
bool answerProbe(const Services& services, const http::RequestHead& head,
                 http::ServerStream& client);
// The models that the tenant may use, or one of them.
bool answerModels(const ConfigSnapshot& snapshot, const Tenant& tenant,
                  const http::RequestHead& head, const http::Headers& headers,
                  http::ServerStream& client);

// /v1/usage, if there are keys.
bool answerUsage(const Caller& caller, const http::RequestHead& head, http::Headers headers,
                 http::ServerStream& client);
bool answerWebSocket(const http::RequestHead& head, const http::Headers& headers,
                     http::ServerStream& client);

bool isRead(const http::RequestHead& head);
// Guesses the client's API from its headers, to shape errors when the path names no API.
router::Api apiOfSender(const http::Headers& headers);
Refusal refusalOf(const http::ProtocolError& error);
int statusOf(const Refusal& refusal);
void sendPage(http::ServerStream& client, int status, std::string_view type, std::string_view body,
              http::Headers headers = {});
void sendJson(http::ServerStream& client, std::string_view body, int status = 200);
void sendError(http::ServerStream& client, const Refusal& refusal,
               router::Api api = router::Api::OtherOpenAi, http::Headers headers = {});

} // namespace warmgate::gateway
