#include "gateway/call/attempt.h"

#include <fmt/core.h>

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxWithheldBytes = 64 * kKiB;
// A longer body is relayed all the same, but its usage stays unknown.
constexpr size_t kMaxReadBodyBytes = 8 * kMiB;

// Some servers leave out the blank line after their last event.
bool isDone(std::string_view unfinished_event) {
  return unfinished_event.starts_with("data: [DONE]") ||
         unfinished_event.starts_with("data:[DONE]");
}

bool isOurs(std::string_view header) {
  return header == "x-request-id" || header == "x-trace-id" || header == "x-accel-buffering" ||
         header == "alt-svc" || header.starts_with("x-warmgate-");
}

} // namespace

bool isWorthRetrying(const http::ResponseHead& head) {
  return (head.status == 408 || head.status == 429 || head.status >= 500) &&
         head.headers.find("x-should-retry") != "false";
}

http::Headers headersToRelay(const http::Headers& headers) {
  return http::endToEnd(headers, isOurs);
}

Attempt::Attempt(Owner& owner, CallRecord& record, http::ServerStream& client,
                 std::shared_ptr<Upstream> upstream, http::Request request,
                 const router::Orders& orders, const Inbound& asked)
    : owner_(owner), record_(record), client_(client), upstream_(std::move(upstream)),
      generation_(orders.generation), choices_(std::max<size_t>(asked.scan.choices, 1)),
      hides_usage_(asked.asksUsageAt(*upstream_, orders.fitting)),
      awaits_name_(asked.scan.layout.stores), withdrawable_(orders.withdrawable),
      retriable_(orders.retriable || orders.decoder), reply_{.api = asked.api} {
  http::ResponseHandler& handler = *this;
  exchange_.emplace(upstream_->pool, std::move(request), handler);
}

void Attempt::onResponseHead(http::ResponseHead head) {
  head_ = std::move(head);
  fault_ = faultOf(head_);
  record_.onResponseHead(head_.headers);
  if (isWorthRetrying(head_) &&
      offerRetry(codeOfStatus(head_.status), fmt::format("status {}", head_.status))) {
    return;
  }
  const bool readable = head_.headers.find("content-encoding").value_or("identity") == "identity";
  relays_events_ = readable && head_.succeeded() && isEventStream(head_.headers);
  reads_body_ = readable && !relays_events_;
  // Engines send their head before the prefill, so it is kept back while they might yet fail.
  const bool keeps_head = withdrawable_ ? relays_events_ : retriable_ && head_.succeeded();
  if (!keeps_head) {
    commit();
  }
}

bool Attempt::commit() {
  if (std::exchange(committed_, true)) {
    return true;
  }
  retriable_ = false;
  if (std::exchange(withdrawable_, false)) {
    owner_.onAttemptCommits();
  }
  if (closed()) {
    return false;
  }
  sendHead();
  client_.sendData(std::exchange(kept_, {}));
  return true;
}

bool Attempt::offerRetry(Code reason, std::string_view cause) {
  if (std::exchange(retriable_, false)) {
    withdrawable_ = false;
    owner_.onAttemptFails(reason, cause);
  }
  return closed();
}

void Attempt::breakOff(Code reason, std::string_view cause) {
  // Our own shortage would follow the call anywhere.
  if (reason != Code::MemoryPressure && offerRetry(reason, cause)) {
    return;
  }
  if (withdrawable_) {
    owner_.onAttemptCommits();
  }
  if (!closed()) {
    owner_.onAttemptBroke(reason, cause);
  }
}

void Attempt::sendHead() {
  http::Headers headers = headersToRelay(head_.headers);
  if (isEventStream(head_.headers)) {
    headers.add("x-accel-buffering", "no");
  }
  record_.respond(head_.status, headers);
  // A stream may need an event of ours at its end, so it promises no length.
  client_.sendHead(head_.status, headers, relays_events_ ? std::nullopt : head_.body_length);
  head_.headers = {};
  if (!relays_events_) {
    record_.enter(&journal::Phases::relay);
  }
}

void Attempt::onResponseBody(std::string_view bytes) {
  upstream_->vitals->noteHeard();
  if (relays_events_) {
    events_.feed(bytes);
    for (http::SseReader::Event event; !closed() && events_.next(event);) {
      relayEvent(event);
    }
  } else if (commit()) {
    client_.sendData(bytes);
    observeBody(bytes);
  }
  if (!closed() && client_.congested()) {
    exchange_->pause();
  }
}

void Attempt::relayEvent(const http::SseReader::Event& event) {
  const bool had_begun = reply_.has_begun;
  const bool had_output = reply_.has_output;
  reply_.observeEvent(event.data);
  if (event.data.empty() || reply_.api == router::Api::Stored) {
    reply_.observeUnreadEvent(event.raw);
  }
  if (reply_.is_error && !reply_.has_begun && offerRetry(Code::UpstreamError, "an error event")) {
    return;
  }
  reportName();
  if (reply_.has_begun && !had_begun) {
    owner_.onAttemptOutput();
    if (closed()) {
      return;
    }
  }
  if (reply_.has_output && !had_output) {
    record_.onFirstOutput();
  }
  if (hides_usage_ && router::isUsageOnly(event.data)) {
    return;
  }
  events_relayed_ += event.data.empty() ? 0 : 1;
  if (withdrawable_ && !reply_.has_begun && kept_.size() + event.raw.size() < kMaxWithheldBytes) {
    kept_.append(event.raw);
  } else if (commit()) {
    if (reply_.done || reply_.is_error) {
      owner_.onAttemptLastEvent();
    }
    client_.sendData(event.raw);
  }
}

void Attempt::observeBody(std::string_view bytes) {
  if (!reads_body_) {
    return;
  }
  if (bytes.size() == head_.body_length) {
    reply_.observeBody(bytes);
  } else if (kept_.size() + bytes.size() <= kMaxReadBodyBytes) {
    kept_.append(bytes);
  } else {
    // Its id comes early, and is needed to find it again.
    router::Reply start{.api = reply_.api};
    start.observeBody(std::exchange(kept_, {}));
    reply_.id = std::move(start.id);
    reads_body_ = false;
  }
}

void Attempt::reportName() {
  if (awaits_name_ && !reply_.id.empty() && head_.succeeded()) {
    awaits_name_ = false;
    owner_.onAttemptNamed(reply_.id);
  }
}

std::optional<Code> Attempt::verdict() const {
  if (head_.status >= 300) {
    return codeOfStatus(head_.status);
  }
  return reply_.is_error ? std::optional(Code::UpstreamError) : std::nullopt;
}

void Attempt::onResponseEnd() {
  if (relays_events_ && !reply_.isWhole(choices_) && !isDone(events_.unfinished())) {
    breakOff(Code::UpstreamTruncated, "its stream ended before the answer did");
    return;
  }
  if (!commit()) {
    return;
  }
  if (relays_events_) {
    owner_.onAttemptLastEvent();
    client_.sendData(events_.unfinished());
  } else if (!kept_.empty()) {
    reply_.observeBody(kept_);
  }
  reportName();
  owner_.onAttemptRelayed(verdict());
}

void Attempt::onFailure(const http::Failure& failure) {
  if (hasSaidAll()) {
    onResponseEnd();
  } else {
    fault_.sent = failure.sent;
    fault_.repeated = failure.repeated;
    breakOff(codeOf(failure), failure.cause);
  }
}

void Attempt::onClientWritable() {
  if (!closed()) {
    exchange_->resume();
  }
}

} // namespace warmgate::gateway
