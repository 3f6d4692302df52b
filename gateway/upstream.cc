#include "gateway/upstream.h"

namespace warmgate::gateway {

using journal::Code;

Upstream::Upstream(net::EventLoop& loop, router::EndpointId endpoint,
                   config::Endpoint endpoint_settings, http::Origin origin)
    : id(endpoint), settings(std::move(endpoint_settings)), pool(loop, std::move(origin)) {}

http::Request Upstream::get(std::string target) const {
  http::Request request{.method = "GET", .target = std::move(target), .keep_alive = false};
  authorize(request.headers);
  return request;
}

http::Request Upstream::post(std::string target, std::string json) const {
  http::Request request = get(std::move(target));
  request.method = "POST";
  request.headers.add("content-type", "application/json");
  request.body = http::Body::of(std::move(json));
  return request;
}

void Upstream::authorize(http::Headers& headers) const {
  if (!settings.api_key.empty()) {
    headers.add("authorization", "Bearer " + settings.api_key);
  }
}

Code codeOf(const http::Failure& failure) {
  switch (failure.kind) {
  case http::Failure::Kind::Unreachable:
    return Code::UpstreamUnreachable;
  case http::Failure::Kind::TimedOut:
    return Code::UpstreamTimeout;
  case http::Failure::Kind::Truncated:
    return Code::UpstreamTruncated;
  case http::Failure::Kind::PausedTooLong:
    return Code::ClientStalled;
  }
  return Code::Internal;
}

Code codeOfStatus(int status) {
  return status >= 400 && status < 500 ? Code::UpstreamRejected : Code::UpstreamError;
}

} // namespace warmgate::gateway
