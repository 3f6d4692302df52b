#include "gateway/call/direct_attempt.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxWithheldBytes = 64 * kKiB;
// Of a longer body, only the start and the end are read.
constexpr size_t kMaxReadBodyBytes = 8 * kMiB;
constexpr size_t kEndOfBodyBytes = 16 * kKiB;

// Some servers leave out the blank line after their last event.
bool isDone(std::string_view unfinished_event) {
  return unfinished_event.starts_with("data: [DONE]") ||
         unfinished_event.starts_with("data:[DONE]");
}

// A field of server-sent events, a comment or a byte order mark.
bool startsEvent(char first) {
  return std::string_view("deir:\xEF").find(first) != std::string_view::npos;
}

bool blamesUsage(std::string_view error) {
  return error.find("stream_options") != error.npos || error.find("include_usage") != error.npos;
}

bool isOurs(std::string_view header) {
  return header == "x-request-id" || header == "x-trace-id" || header == "x-accel-buffering" ||
         header == "alt-svc" || header.starts_with("access-control-") ||
         header.starts_with("x-warmgate-");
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
                 const router::Decision& decision, const ClientRequest& asked)
    : owner_(owner), record_(record), client_(client), upstream_(std::move(upstream)),
      generation_(decision.generation), choices_(std::max<size_t>(asked.scan.choices, 1)),
      hides_usage_(asked.asksUsageAt(*upstream_, decision.rewrite)),
      may_refuse_usage_(hides_usage_ && !upstream_->settings.ask_usage && !decision.decoder &&
                        !config::isPagedEngine(decision.rewrite.engine)),
      follows_refusal_(asked.usage_refused_at == upstream_->id),
      expects_events_(asked.scan.stream && router::isGated(asked.api)),
      is_background_(asked.scan.is_background), awaits_name_(asked.scan.layout.stores),
      withdrawable_(decision.withdrawable), retriable_(decision.retriable || decision.decoder),
      reply_{.api = asked.api} {
  http::ResponseHandler& handler = *this;
  exchange_.emplace(upstream_->pool, std::move(request), handler);
}

void Attempt::onResponseHead(http::ResponseHead head) {
  head_ = std::move(head);
  fault_ = faultOf(head_);
  record_.onResponseHead(head_.headers);
  if (may_refuse_usage_ && (head_.status == 400 || head_.status == 422)) {
    owner_.onAttemptRefusesUsage();
  } else if (may_refuse_usage_ && head_.status == 500) {
    awaits_error_text_ = true;
  } else {
    judgeHead();
  }
}

// Only its text tells a refusal of usage from any other failure.
bool Attempt::judgeErrorText() {
  awaits_error_text_ = false;
  const std::string text = std::exchange(body_, {});
  if (blamesUsage(text)) {
    owner_.onAttemptRefusesUsage();
    return false;
  }
  judgeHead();
  if (!closed()) {
    onResponseBody(text);
  }
  return !closed();
}

void Attempt::judgeHead() {
  if (follows_refusal_ && head_.succeeded()) {
    stopAskingUsage();
  }
  if (isWorthRetrying(head_) &&
      offerRetry(codeOfStatus(head_.status), fmt::format("status {}", head_.status))) {
    return;
  }
  reads_body_ = head_.headers.find("content-encoding").value_or("identity") == "identity";
  const bool may_be_events = reads_body_ && head_.succeeded();
  is_unlabelled_ = may_be_events && expects_events_ && !isEventStream(head_.headers);
  if (!is_unlabelled_) {
    beginBody(may_be_events && isEventStream(head_.headers));
  }
}

void Attempt::stopAskingUsage() {
  if (upstream_->status->noteRefusesUsage()) {
    spdlog::warn("endpoint {} refuses stream_options, so the usage of its streams is estimated",
                 upstream_->settings.name);
  }
}

void Attempt::beginBody(bool is_events) {
  relays_events_ = is_events;
  reads_body_ = reads_body_ && !is_events;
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
  client_.sendData(std::exchange(withheld_, {}));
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
  if (relays_events_ && !headers.find("content-type")) {
    headers.add("content-type", "text/event-stream");
  }
  if (relays_events_ || isEventStream(head_.headers)) {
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

bool Attempt::sniff(std::string_view bytes) {
  const size_t start = bytes.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos && withheld_.size() < kMaxWithheldBytes) {
    withheld_.append(bytes);
    return false;
  }
  is_unlabelled_ = false;
  beginBody(start != std::string_view::npos && startsEvent(bytes[start]));
  return !closed();
}

void Attempt::onResponseBody(std::string_view bytes) {
  upstream_->status->noteHeard();
  if (awaits_error_text_) {
    if (body_.append(bytes).size() >= kMaxWithheldBytes) {
      judgeErrorText();
    }
    return;
  }
  if (is_unlabelled_ && !sniff(bytes)) {
    return;
  }
  if (relays_events_) {
    events_.feed(bytes);
    for (http::SseReader::Event event; !closed() && events_.next(event);) {
      relayEvent(event);
    }
  } else if (retriable_ && reads_body_ && withheld_.size() + bytes.size() < kMaxWithheldBytes) {
    withheld_.append(bytes); // It may yet turn out to be an error.
    observeBody(bytes);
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
  reply_.observeEventName(event.raw);
  reply_.observeEvent(event.data);
  if (reply_.is_error && may_refuse_usage_ && blamesUsage(event.raw)) {
    if (!committed_) {
      owner_.onAttemptRefusesUsage();
      return;
    }
    stopAskingUsage(); // This client has the head already, but later ones are spared.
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
  if (mayWithhold(event)) {
    withheld_.append(event.raw);
  } else if (commit()) {
    if (reply_.done || reply_.is_error) {
      owner_.onAttemptLastEvent();
    }
    client_.sendData(event.raw);
  }
}

// What comes before any output would forfeit a retry. A comment is there to keep the client
// waiting, and a response in the background is wanted for its id.
bool Attempt::mayWithhold(const http::SseReader::Event& event) const {
  const bool keeps_retry = retriable_ && !event.data.empty() && !is_background_;
  return (withdrawable_ || keeps_retry) && !reply_.has_begun && !reply_.done && !reply_.is_error &&
         withheld_.size() + event.raw.size() < kMaxWithheldBytes;
}

void Attempt::observeBody(std::string_view bytes) {
  if (!reads_body_) {
    return;
  }
  if (bytes.size() == head_.body_length) {
    reply_.observeBody(bytes);
    return;
  }
  body_.append(bytes);
  if (!is_too_long_ && body_.size() > kMaxReadBodyBytes) {
    // Its id comes early, and is needed to find it again.
    router::Reply start{.api = reply_.api};
    start.observeBody(body_);
    reply_.id = std::move(start.id);
    reply_.item_ids = std::move(start.item_ids);
    is_too_long_ = true;
  }
  if (is_too_long_ && body_.size() > kEndOfBodyBytes) {
    body_ = body_.substr(body_.size() - kEndOfBodyBytes);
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
  if (awaits_error_text_ && !judgeErrorText()) {
    return;
  }
  if (relays_events_ && !reply_.isWhole(choices_) && !isDone(events_.unfinished())) {
    breakOff(Code::UpstreamTruncated, "its stream ended before the answer did");
    return;
  }
  if (is_too_long_) {
    reply_.observeEndOfBody(body_);
  } else if (!body_.empty()) {
    reply_.observeBody(body_);
  }
  const bool has_nothing = reply_.is_error && !reply_.has_output;
  if ((has_nothing && offerRetry(Code::UpstreamError, "an error in its answer")) || !commit()) {
    return;
  }
  if (relays_events_) {
    owner_.onAttemptLastEvent();
    client_.sendData(events_.unfinished());
  }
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
