#include "gateway/call/response_relay.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/json.h"

namespace warmgate::gateway {
namespace {

bool isOurs(std::string_view header) {
  return header == "x-request-id" || header == "x-trace-id" || header == "x-accel-buffering" ||
         header == "alt-svc" || header.starts_with("access-control-") ||
         header.starts_with("x-warmgate-");
}

} // namespace

http::Headers headersToRelay(const http::Headers& headers) {
  return http::endToEnd(headers, isOurs);
}

std::string errorEventFor(router::Api api, int status, std::string_view body) {
  using journal::Code;
  const Json json = Json::parse(body).value_or(Json());
  std::string message = fmt::format("the endpoint answered {} with no stream", status);
  for (const Json* text :
       {&json["detail"], &json["message"], &json["error"], &json["error"]["message"]}) {
    message = text->is(Json::Kind::String) ? text->text : message;
  }
  // The code decides the error's type, by which clients choose to compact or to retry.
  const Code code = status == 429       ? Code::RateLimited
                    : status / 100 == 4 ? Code::InvalidRequest
                                        : Code::UpstreamError;
  return router::dialectOf(api).errorEvent(code, message, 0);
}

void ResponseRelay::setHead(http::ResponseHead head) {
  head_ = std::move(head);
  is_readable_ = head_.headers.find("content-encoding").value_or("identity") == "identity";
  record_.onResponseHead(head_.headers);
}

void ResponseRelay::treatAsStream(size_t request_bytes) {
  is_stream_ = true;
  most_withheld_ += std::min(2 * request_bytes, kMiB);
}

void ResponseRelay::passComment(std::string_view raw) {
  if (!record_.responded()) {
    sendHead();
  }
  client_.sendData(raw);
}

void ResponseRelay::commit() {
  is_committed_ = true;
  if (record_.responded()) {
    is_diverted_ = !is_stream_;
    client_.sendData(is_stream_ ? std::exchange(withheld_, {}) : "");
    return;
  }
  sendHead();
  if (!is_stream_) {
    record_.enter(&journal::Phases::relay);
  }
  client_.sendData(std::exchange(withheld_, {}));
}

void ResponseRelay::sendHead() {
  http::Headers headers = headersToRelay(head_.headers);
  if (is_stream_ && !headers.find("content-type")) {
    headers.add("content-type", "text/event-stream");
  }
  if (is_stream_ || isEventStream(head_.headers)) {
    headers.add("x-accel-buffering", "no");
  }
  record_.respond(head_.status, headers);
  // A stream may need an event of ours at its end, so it promises no length.
  client_.sendHead(head_.status, headers, is_stream_ ? std::nullopt : head_.body_length);
  head_.headers = {};
}

void ResponseRelay::write(std::string_view bytes) {
  if (hasSentBytes()) {
    client_.sendData(bytes);
  } else if (!is_diverted_ || canWithhold(bytes.size())) {
    withheld_.append(bytes);
  }
}

void ResponseRelay::sendAsErrorEvent() {
  client_.sendData(errorEventFor(reply_.api, head_.status, withheld_));
}

void ResponseRelay::observeBody(std::string_view bytes) {
  if (!is_readable_) {
    return;
  }
  if (bytes.size() == head_.body_length) {
    reply_.observeBody(bytes);
    return;
  }
  body_.feed(bytes);
}

void ResponseRelay::observeEnd() {
  if (!body_.text().empty()) {
    reply_.observeBody(body_.text());
    reply_.output_bytes += reply_.has_output ? body_.cutBytes() : 0;
  }
}

void ResponseRelay::observe(const Event& event) {
  reply_.observeEventName(event.raw);
  reply_.observeEvent(event.data);
}

bool ResponseRelay::filter(Event& event) {
  const bool passes =
      std::ranges::all_of(filters_, [&event](const EventFilter& next) { return next(event); });
  events_relayed_ += passes && !event.data.empty() ? 1 : 0;
  return passes;
}

} // namespace warmgate::gateway
