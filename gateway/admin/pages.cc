#include "gateway/admin/pages.h"

#include <fmt/core.h>

#include "router/api/api.h"
#include "router/api/json_text.h"

namespace warmgate::gateway {
namespace {

constexpr std::string_view kJson = "application/json";
constexpr std::string_view kText = "text/plain; charset=utf-8";
constexpr std::string_view kModelsPath = "/v1/models";

std::string modelJson(std::string_view name) {
  return fmt::format(R"({{"id":{},"object":"model","created":0,"owned_by":"warmgate"}})",
                     router::quoteJson(name));
}

void listModels(const Services& services, http::ServerStream& client) {
  std::string list;
  for (const std::string& name : services.models.names(*services.setup.current())) {
    list += (list.empty() ? "" : ",") + modelJson(name);
  }
  sendPage(client, 200, kJson, fmt::format(R"({{"object":"list","data":[{}]}})", list));
}

} // namespace

bool isRead(const http::RequestHead& head) {
  return head.method == "GET" || head.method == "HEAD";
}

bool answerProbe(const Services& services, const http::RequestHead& head,
                 http::ServerStream& client) {
  if (!isRead(head)) {
    return false;
  }
  if (head.path() == "/healthz") {
    sendPage(client, 200, kText, "ok\n");
  } else if (head.path() != "/readyz") {
    return false;
  } else if (services.draining || !services.started) {
    sendPage(client, 503, kText, services.draining ? "draining\n" : "starting\n");
  } else {
    sendPage(client, 200, kText, "ready\n");
  }
  return true;
}

bool answerPublicPage(const Services& services, const http::RequestHead& head,
                      http::ServerStream& client) {
  if (isRead(head) && head.path() == kModelsPath) {
    listModels(services, client);
    return true;
  }
  return answerProbe(services, head, client);
}

journal::Code codeOf(const http::ProtocolError& error) {
  switch (error.status) {
  case 408:
    return journal::Code::ClientStalled;
  case 413:
  case 431:
    return journal::Code::RequestTooLarge;
  case 503:
    return journal::Code::MemoryPressure;
  default:
    return journal::Code::InvalidRequest;
  }
}

void sendPage(http::ServerStream& client, int status, std::string_view type,
              std::string_view body) {
  http::Headers headers;
  headers.add("content-type", type);
  client.respond(status, headers, body);
}

void sendError(http::ServerStream& client, int status, http::Headers headers, journal::Code code,
               std::string_view message) {
  headers.add("content-type", kJson);
  if ((status == 429 || status == 503) && !headers.find("retry-after")) {
    headers.add("retry-after", "1");
  }
  client.respond(status, headers, router::errorBody(code, message));
}

} // namespace warmgate::gateway
