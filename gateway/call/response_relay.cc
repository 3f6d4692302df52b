#include "gateway/call/response_relay.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/text.h"
#include "router/protocol/endpoint_error.h"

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

void ResponseRelay::setHead(http::ResponseHead head) {
  head_ = std::move(head);
  is_readable_ = head_.headers.find("content-encoding").value_or("identity") == "identity";
  const std::string_view type = head_.headers.find("content-type").value_or("");
  has_lines_ = type.starts_with("application/x-ndjson");
  if (renamer_ && is_readable_ && head_.succeeded() &&
      (config::contains(type, "json") || isEventStream(head_.headers))) {
    head_.body_length.reset();
  } else {
    renamer_.reset();
  }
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
  bytes = renamer_ ? renamer_->feed(bytes) : bytes;
  if (hasSentBytes()) {
    client_.sendData(bytes);
  } else if (!is_diverted_ || canWithhold(bytes.size())) {
    withheld_.append(bytes);
  }
}

void ResponseRelay::sendAsErrorEvent() {
  client_.sendData(router::EndpointError::parse(head_.status, withheld_).asEvents(reply_.api, 0));
}

void ResponseRelay::observeBody(std::string_view bytes) {
  if (!is_readable_) {
    return;
  }
  if (has_lines_) {
    observeLines(bytes);
  } else if (bytes.size() == head_.body_length) {
    reply_.observeBody(bytes);
  } else {
    body_.feed(bytes);
  }
}

// Only the last line has the usage, or an error.
void ResponseRelay::observeLines(std::string_view bytes) {
  const size_t last = bytes.find_last_not_of("\r\n");
  if (last != std::string_view::npos) {
    const size_t start = bytes.rfind('\n', last) + 1;
    if (start > 0 || is_at_line_end_) {
      body_ = {};
    }
    body_.feed(bytes.substr(start));
    reply_.has_output = true;
  }
  is_at_line_end_ = bytes.empty() ? is_at_line_end_ : bytes.ends_with('\n');
}

void ResponseRelay::checkHits() {
  if (std::optional<int64_t>& hits = reply_.cost.usage.cache_read_tokens;
      ignores_zero_hits_ && hits == 0) {
    hits.reset();
  }
}

void ResponseRelay::observeEnd() {
  if (!body_.text().empty()) {
    reply_.observeBody(body_.text());
    reply_.output_bytes += reply_.has_output ? body_.cutBytes() : 0;
  }
  checkHits();
}

void ResponseRelay::observe(const Event& event) {
  reply_.observeEventName(event.raw);
  reply_.observeEvent(event.data);
  checkHits();
}

bool ResponseRelay::filter(Event& event) {
  const bool passes =
      std::ranges::all_of(filters_, [&event](const EventFilter& next) { return next(event); });
  events_relayed_ += passes && !event.data.empty() ? 1 : 0;
  return passes;
}

} // namespace warmgate::gateway
