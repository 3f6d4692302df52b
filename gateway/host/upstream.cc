#include "gateway/host/upstream.h"

#include "config/base/text.h"
#include "gateway/http/retry_after.h"
#include "gateway/http/sse_reader.h"

namespace warmgate::gateway {

using config::ApiFamily;
using journal::Code;

Upstream::Upstream(net::EventLoop& loop, const Host& host)
    : id(host.id), settings(host.settings), status(host.status), pool(loop, host.origin) {}

http::Request Upstream::get(std::string target) const {
  http::Request request{.method = "GET", .target = std::move(target), .keep_alive = false};
  const ApiFamily family = settings.profile().provider.value_or(ApiFamily::OpenAi);
  addOwnHeaders(request.headers, family);
  if (family == ApiFamily::Anthropic) {
    request.headers.add("anthropic-version", kAnthropicVersion);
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

void Upstream::addOwnHeaders(http::Headers& headers, ApiFamily family) const {
  const auto set = [&headers](std::string_view name, std::string_view value) {
    if (headers.find(name)) {
      headers = http::endToEnd(headers, [name](std::string_view other) { return other == name; });
    }
    headers.add(name, value);
  };
  const std::string& key = settings.api_key;
  if (const std::string& own = settings.api_key_header; !key.empty() && !own.empty()) {
    set(own, own == "authorization" ? "Bearer " + key : key);
  } else if (!key.empty()) {
    // Other servers of Anthropic's API differ in which of the two headers they read.
    if (family == ApiFamily::Anthropic) {
      set("x-api-key", key);
    }
    if (settings.profile().serves(ApiFamily::OpenAi)) {
      set("authorization", "Bearer " + key);
    }
  }
  for (const auto& [name, value] : settings.headers) {
    set(name, value);
  }
  if (settings.rank) {
    set("x-data-parallel-rank", std::to_string(*settings.rank));
  }
}

router::UpstreamError errorOf(const http::Failure& failure) {
  // In the order of the failure's kinds.
  constexpr std::array kCodes = {Code::UpstreamUnreachable, Code::UpstreamTimeout,
                                 Code::UpstreamTruncated, Code::MemoryPressure};
  return {.code = kCodes.at(static_cast<size_t>(failure.kind)),
          .sent = failure.sent,
          .repeated = failure.repeated,
          // If we are out of descriptors or memory, another endpoint will not help.
          .is_retriable = failure.kind != http::Failure::Kind::Exhausted,
          .cause = failure.cause};
}

router::UpstreamError errorOf(const http::ResponseHead& head, std::string_view body,
                              const config::Endpoint& endpoint) {
  // As vLLM, SGLang and the providers put it.
  constexpr std::array kWordsForFull = {"currently busy", "backlog limit", "queue is full",
                                        "overloaded"};
  const int status = head.status;
  if (head.succeeded()) {
    return {.status = status, .cause = "an error in its answer"};
  }
  const auto is_said = [body](std::string_view words) { return config::contains(body, words); };
  const bool is_of_account = (status == 401 || status == 402) && !endpoint.api_key.empty();
  return {.code = status >= 400 && status < 500 ? Code::UpstreamRejected : Code::UpstreamError,
          .status = status,
          .retry_after = http::retryAfter(head.headers, std::time(nullptr)),
          .is_retriable =
              is_of_account || (status >= 400 && head.headers.find("x-should-retry") != "false"),
          .cause = "status " + std::to_string(status),
          .is_full =
              status == 529 || (status == 503 && std::ranges::any_of(kWordsForFull, is_said)),
          .is_of_account = is_of_account};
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
