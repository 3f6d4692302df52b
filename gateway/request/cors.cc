#include "gateway/request/cors.h"

#include <algorithm>

#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

constexpr std::string_view kPreflightSeconds = "600";

bool isPreflight(const http::RequestHead& head) {
  return head.method == "OPTIONS" && head.headers.find("access-control-request-method");
}

bool isLoopback(std::string_view origin) {
  const size_t scheme_end = origin.find("://");
  return scheme_end != std::string_view::npos &&
         config::parseHostPortOr(origin.substr(scheme_end + 3), 1)
             .map(&config::HostPort::isLoopback)
             .value_or(false);
}

} // namespace

Result<std::string_view, Refusal> checkOrigin(const config::Config& config,
                                              const http::RequestHead& head) {
  const std::optional<std::string_view> origin = head.headers.find("origin");
  if (!origin) {
    return "";
  }
  if (isLoopback(*origin) || std::ranges::any_of(config.cors_origins, [&](const auto& allowed) {
        return allowed == "*" || http::equalsIgnoringCase(allowed, *origin);
      })) {
    return *origin;
  }
  if (!config.keys.empty() && !isPreflight(head)) {
    return "";
  }
  return fail(Refusal{journal::Code::Forbidden, "pages from " + config::quote(*origin) +
                                                    " may not call; list it in cors.origins"});
}

void allowOrigin(std::string_view origin, http::Headers& headers) {
  if (!origin.empty()) {
    headers.add("access-control-allow-origin", origin);
    headers.add("access-control-expose-headers", "*");
    headers.add("vary", "origin");
  }
}

bool answerPreflight(std::string_view origin, const http::RequestHead& head,
                     http::ServerStream& client) {
  if (origin.empty() || !isPreflight(head)) {
    return false;
  }
  http::Headers headers;
  allowOrigin(origin, headers);
  headers.add("access-control-allow-methods", "GET, POST, DELETE");
  if (const auto wanted = head.headers.find("access-control-request-headers")) {
    headers.add("access-control-allow-headers", *wanted);
  }
  if (head.headers.find("access-control-request-private-network")) {
    headers.add("access-control-allow-private-network", "true");
  }
  headers.add("access-control-max-age", kPreflightSeconds);
  client.respond(204, headers, "");
  return true;
}

} // namespace warmgate::gateway
