#include "gateway/host/upstream.h"

#include "gateway/http/retry_after.h"
#include "gateway/http/sse_reader.h"

namespace warmgate::gateway {

using journal::Code;

Upstream::Upstream(net::EventLoop& loop, const Host& host)
    : id(host.id), settings(host.settings), status(host.status), pool(loop, host.origin) {}

http::Request Upstream::get(std::string target) const {
  http::Request request{.method = "GET", .target = std::move(target), .keep_alive = false};
  const bool is_anthropic = settings.engine == config::EngineKind::Anthropic;
  authorize(request.headers, is_anthropic);
  if (is_anthropic) {
    request.headers.add("anthropic-version", "2023-06-01");
  }
  return request;
}

http::Request Upstream::post(std::string target, std::string json) const {
  http::Request request = get(std::move(target));
  request.method = "POST";
  request.headers.add("content-type", "application/json");
  request.body = http::Body::of(std::move(json));
  return request;
}

// Other servers of Anthropic's API differ in which of the two headers they read.
void Upstream::authorize(http::Headers& headers, bool for_anthropic_api) const {
  if (settings.api_key.empty()) {
    return;
  }
  if (for_anthropic_api) {
    headers.add("x-api-key", settings.api_key);
  }
  if (settings.engine != config::EngineKind::Anthropic) {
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
  case http::Failure::Kind::Exhausted:
    return Code::MemoryPressure;
  }
  return Code::Internal;
}

Code codeOfStatus(int status) {
  return status >= 400 && status < 500 ? Code::UpstreamRejected : Code::UpstreamError;
}

router::Fault faultOf(const http::ResponseHead& head) {
  router::Fault fault{.status = head.status};
  if (!head.succeeded()) {
    fault.retry_after = http::retryAfter(head.headers, std::time(nullptr));
  }
  return fault;
}

router::Reply replyIn(router::Api api, const http::Response& response) {
  router::Reply reply{.api = api};
  if (!isEventStream(response.head.headers)) {
    reply.observeBody(response.body);
    return reply;
  }
  http::SseReader events;
  events.feed(response.body);
  for (http::SseReader::Event event; events.next(event);) {
    reply.observeEvent(event.data);
  }
  return reply;
}

} // namespace warmgate::gateway
