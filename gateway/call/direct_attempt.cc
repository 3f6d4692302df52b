#include "gateway/call/direct_attempt.h"

#include <span>

#include <spdlog/spdlog.h>

#include "config/base/text.h"
#include "gateway/request/upstream_request.h"
#include "router/protocol/translate/translate.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr std::string_view kBlanks = " \t\r\n";
constexpr Duration kErrorTextPatience = std::chrono::seconds(1);

// Some servers leave out the blank line after their last event.
bool isDone(std::string_view unfinished_event) {
  return unfinished_event.starts_with("data: [DONE]") ||
         unfinished_event.starts_with("data:[DONE]");
}

// Whether this byte can start a field of server-sent events, a comment or a byte order mark.
bool startsEvent(char first) {
  return std::string_view("deir:\xEF").find(first) != std::string_view::npos;
}

bool blamesUsage(std::string_view error) {
  return error.find("stream_options") != error.npos || error.find("include_usage") != error.npos;
}

} // namespace

DirectAttempt::DirectAttempt(const Context& call, const ClientRequest& request,
                             const router::Decision& decision, const Host& host,
                             std::string_view id, DecodeLeg decode)
    : Attempt(call, decision.generation), upstream_(call.worker.upstream(host)),
      on_failure_(std::move(decode.on_failure)),
      choices_(std::max<size_t>(request.parsed.scan.choices, 1)),
      request_bytes_(request.bodySize()), engine_(decision.rewrite.profile()),
      follows_refusal_(request.usage_refused_at == host.id),
      may_lack_path_(decision.may_lack_api || (call.record.route().translates &&
                                               router::countsTokens(request.head().path()))),
      expects_stream_(request.parsed.scan.stream && request.parsed.dialect().isGated()),
      passes_comments_(expects_stream_ || !request.translation),
      is_background_(request.parsed.scan.is_background),
      withholds_output_(decision.withholds_output), awaits_name_(request.parsed.scan.layout.stores),
      withdrawable_(decision.withdrawable), retriable_(decision.retriable || decision.decoder),
      stream_errors_(request.parsed.api), relay_(call.record, call.client, request.parsed.api) {
  if (asksUsageAt(request, *upstream_, decision.rewrite)) {
    if (!request.translation) {
      relay_.addFilter(
          [](const ResponseRelay::Event& event) { return !router::isUsageOnly(event.data); });
    }
    may_refuse_usage_ =
        !host.settings.ask_usage && !decision.decoder && !decision.rewrite.profile().is_paged;
  }
  if (call.record.route().replies_with_clients_model && !request.parsed.scan.model.empty()) {
    relay_.renameModel(request.parsed.scan.model);
  }
  if (!engine_.counts_hits) {
    relay_.ignoreZeroHits();
  }
  http::Request outgoing =
      attemptRequest(request, *upstream_, decision.rewrite, id, decode.leg, call.worker.helper());
  call.record.propagateTrace(outgoing.headers, host);
  http::ResponseHandler& handler = *this;
  exchange_.emplace(upstream_->pool, std::move(outgoing), handler);
  if (request.parsed.dialect().isGated() && !is_background_) {
    exchange_->awaitOutput();
  }
}

router::UpstreamError DirectAttempt::errorFor(Code code) const {
  router::UpstreamError error = error_;
  error.code = code;
  error.status = relay_.head().status;
  error.cause = error.cause.empty() ? "an error in its answer" : error.cause;
  return error;
}

void DirectAttempt::onResponseHead(http::ResponseHead head) {
  const int status = head.status;
  if (!head.succeeded()) {
    error_ = errorOf(head, {}, upstream_->settings);
  }
  relay_.setHead(std::move(head));
  if (may_refuse_usage_ && (status == 400 || status == 422)) {
    call_.owner.onAttemptRefusesUsage();
  } else if ((may_refuse_usage_ && status == 500) || status == 503 ||
             (may_lack_path_ && (status == 404 || status == 405)) ||
             (status == 400 && relay_.isReadable() &&
              router::dialectOf(relay_.reply().api).has_typed_events)) {
    error_text_.emplace();
    text_is_late_
        .emplace(call_.worker.loop(),
                 [this](short) { std::ignore = closed() || !error_text_ || judgeErrorText(false); })
        .runAfter(kErrorTextPatience);
  } else {
    judgeHead();
  }
}

// Only the body can tell whether a 500 refuses `stream_options`, a 503 comes from a full engine, a
// 404 is for the path and not the model, or a 400 is an overflow.
bool DirectAttempt::judgeErrorText(bool is_whole) {
  std::string text = *std::exchange(error_text_, {});
  if (relay_.head().status == 500 && blamesUsage(text)) {
    call_.owner.onAttemptRefusesUsage();
    return false;
  }
  error_ = errorOf(relay_.head(), text, upstream_->settings);
  if ((error_.status == 404 || error_.status == 405) &&
      !config::contains(config::lowerCase(text), "model")) {
    call_.owner.onAttemptLacksPath();
    if (closed()) {
      return false;
    }
  }
  if (is_whole && relay_.head().status == 400) {
    text = router::EndpointError::parse(400, text).asOverflow(relay_.reply().api).value_or(text);
    relay_.setLength(text.size());
  }
  judgeHead();
  if (!closed()) {
    onResponseBody(text);
  }
  return !closed();
}

void DirectAttempt::judgeHead() {
  const http::ResponseHead& head = relay_.head();
  if (follows_refusal_ && head.succeeded()) {
    stopAskingUsage();
  }
  if (!head.succeeded() && error_.is_retriable && offerRetry(error_)) {
    return;
  }
  const bool may_be_stream = relay_.isReadable() && head.succeeded();
  is_unlabelled_ = may_be_stream && expects_stream_ && !isEventStream(head.headers);
  if (!is_unlabelled_) {
    beginBody(may_be_stream && isEventStream(head.headers));
  }
}

void DirectAttempt::stopAskingUsage() {
  if (upstream_->status->noteRefusesUsage()) {
    spdlog::warn("endpoint {} refuses stream_options, so the usage of its streams is estimated",
                 upstream_->settings.name);
  }
}

void DirectAttempt::beginBody(bool is_stream) {
  if (is_stream) {
    relay_.treatAsStream(request_bytes_);
  }
  // Engines send their head before the prefill, so it is kept back while they might yet fail.
  const bool keeps_head = withdrawable_ ? is_stream : retriable_ && relay_.head().succeeded();
  if (!keeps_head) {
    commit();
  }
}

bool DirectAttempt::commit() {
  if (is_suspended_) {
    return true; // The relay withholds what is written.
  }
  retriable_ = false;
  if (relay_.isStream() && relay_.reply().has_output && !std::exchange(has_output_, true)) {
    withdrawable_ = false;
    call_.owner.onAttemptOutput();
    if (closed()) {
      return false;
    }
    call_.record.onFirstOutput();
  }
  if (std::exchange(withdrawable_, false)) {
    call_.owner.onAttemptCommits();
  }
  if (!closed() && !relay_.isCommitted()) {
    relay_.commit();
  }
  return !closed();
}

bool DirectAttempt::offerRetry(router::UpstreamError error) {
  if (std::exchange(retriable_, false)) {
    withdrawable_ = false;
    error.status = relay_.head().status;
    on_failure_ ? on_failure_(std::move(error))
                : void(call_.owner.onAttemptFails(std::move(error)));
  }
  return closed();
}

void DirectAttempt::giveUp(router::EndpointId /*lost*/) {
  if (retriable_) {
    withdrawable_ = false;
    call_.owner.onAttemptFails(errorOfLoss());
  }
}

void DirectAttempt::suspend() {
  is_suspended_ = true;
  retriable_ = withdrawable_ = false;
  exchange_->pause();
}

void DirectAttempt::resume() {
  if (closed()) {
    return;
  }
  is_suspended_ = false;
  if (relay_.hasSeenLastEvent()) {
    call_.owner.onAttemptLastEvent();
  }
  if (ending_) {
    ending_();
  } else if (commit()) {
    exchange_->resume();
  }
}

void DirectAttempt::breakOff(router::UpstreamError error) {
  error.retry_after = error_.retry_after;
  error_ = std::move(error);
  if (error_.is_retriable && offerRetry(error_)) {
    return;
  }
  if (is_suspended_) {
    ending_ = [this] { breakOff(error_); };
    return;
  }
  if (withdrawable_) {
    call_.owner.onAttemptCommits();
  }
  if (!closed()) {
    call_.owner.onAttemptBroke(
        {error_.code, fmt::format("endpoint {}: {}", upstream_->settings.name, error_.cause)});
  }
}

bool DirectAttempt::sniff(std::string_view bytes) {
  const size_t start = bytes.find_first_not_of(kBlanks);
  if (start == std::string_view::npos && relay_.canWithhold(0)) {
    relay_.write(bytes);
    return false;
  }
  is_unlabelled_ = false;
  beginBody(start != std::string_view::npos && startsEvent(bytes[start]));
  return !closed();
}

void DirectAttempt::onResponseBody(std::string_view bytes) {
  upstream_->status->noteHeard();
  if (error_text_) {
    if (error_text_->append(bytes).size() >= ResponseRelay::kMaxWithheldBytes) {
      judgeErrorText(false);
    }
    return;
  }
  if (is_unlabelled_ && !sniff(bytes)) {
    return;
  }
  // A short body is withheld whole, since it may yet turn out to be an error.
  if (relay_.isStream()) {
    relay_.events().feed(bytes);
    for (ResponseRelay::Event event; !closed() && relay_.events().next(event);) {
      if (!event.data.empty() || !takeBareError(event.raw)) {
        onEvent(event);
      }
    }
  } else if ((retriable_ && relay_.isReadable() && !relay_.hasLines() &&
              relay_.canWithhold(bytes.size())) ||
             commit()) {
    // Some providers send blanks to keep the connection open.
    if (bytes.find_first_not_of(kBlanks) != std::string_view::npos) {
      exchange_->onOutput();
    }
    relay_.write(bytes);
    relay_.observeBody(bytes);
  }
  if (!closed() && call_.client.congested()) {
    exchange_->pause();
  }
}

void DirectAttempt::onEvent(ResponseRelay::Event& event) {
  const router::Reply& reply = relay_.reply();
  const size_t made_before = reply.tool_made_ids.size();
  relay_.observe(event);
  noteProgress(event);
  if (reply.is_error && may_refuse_usage_ && blamesUsage(event.raw)) {
    if (!relay_.isCommitted()) {
      call_.owner.onAttemptRefusesUsage();
      return;
    }
    stopAskingUsage(); // This client has the head already, but later ones are spared.
  }
  if (reply.is_error && offerRetry({.cause = "an error event"})) {
    return;
  }
  if (awaits_name_ && !reply.id.empty()) {
    awaits_name_ = false;
    call_.owner.onAttemptNamed(reply.id);
  }
  for (const std::string& id : std::span(reply.tool_made_ids).subspan(made_before)) {
    call_.owner.onAttemptToolMade(id);
  }
  // SGLang and some proxies send `message_start` before the prefill.
  const bool shows_prefill =
      engine_.isHosted() || (!engine_.is_paged && reply.cost.usage.input_tokens > 0);
  if (reply.has_begun && !reply.has_output && shows_prefill && !std::exchange(has_begun_, true)) {
    call_.owner.onAttemptBegan();
    if (closed()) {
      return;
    }
  }
  // A comment's blank line comes as an event of its own.
  if (passes_comments_ && retriable_ && !withdrawable_ && event.data.empty() &&
      (event.raw.starts_with(':') || (is_after_comment_ && event.raw.size() <= 2)) &&
      !relay_.events().midEvent()) {
    is_after_comment_ = true;
    relay_.passComment(event.raw);
  } else if (relay_.filter(event) && (mayWithhold(event) || commit())) {
    if ((reply.done || reply.is_error) && !is_suspended_) {
      call_.owner.onAttemptLastEvent();
    }
    reply.is_error && !event.data.empty()
        ? relay_.write(stream_errors_.relay(event.raw, event.data, relay_.eventsRelayed() - 1))
        : relay_.write(event.raw);
  }
}

bool DirectAttempt::takeBareError(std::string_view bytes) {
  bytes.remove_prefix(std::min(bytes.find_first_not_of(kBlanks), bytes.size()));
  if (!bytes.starts_with('{') || relay_.events().midEvent()) {
    return false;
  }
  router::Reply alone{.api = relay_.reply().api};
  alone.observeBody(bytes);
  if (alone.is_error) {
    const std::string rewritten =
        router::EndpointError::parse(relay_.head().status, bytes).asEvents(alone.api, 0);
    ResponseRelay::Event event{rewritten, bytes};
    onEvent(event);
  }
  return alone.is_error;
}

void DirectAttempt::noteProgress(const ResponseRelay::Event& event) {
  const bool is_keep_alive =
      event.data.empty() ? !relay_.events().midEvent() : event.raw.starts_with("event: ping");
  if (relay_.reply().has_output && !is_keep_alive) {
    exchange_->onOutput();
    upstream_->status->noteOutput();
  }
}

// Events before the first output are withheld, since relaying them would rule out a retry. The
// exception is a background response, whose id the client is waiting for.
bool DirectAttempt::mayWithhold(const ResponseRelay::Event& event) const {
  const router::Reply& reply = relay_.reply();
  // Nothing tells output from a preamble on the other paths.
  const bool keeps_retry = retriable_ && !is_background_ && router::dialectOf(reply.api).isGated();
  return (reply.has_output ? keeps_retry && withholds_output_ : keeps_retry || withdrawable_) &&
         !reply.done && !reply.is_error && relay_.canWithhold(event.raw.size());
}

void DirectAttempt::onResponseEnd() {
  if (error_text_ && !judgeErrorText(true)) {
    return;
  }
  const bool ends_in_error = relay_.isStream() && takeBareError(relay_.events().unfinished());
  if (closed()) {
    return;
  }
  const router::Reply& reply = relay_.reply();
  if (relay_.isStream() && !reply.isWhole(choices_) && !isDone(relay_.events().unfinished())) {
    breakOff({.code = Code::UpstreamTruncated, .cause = "its stream ended before the answer did"});
    return;
  }
  relay_.observeEnd();
  // A provider bills for the part of an answer that came before the error.
  const bool is_paid_for = reply.has_output && upstream_->settings.isThirdParty();
  if (!reply.is_error || is_paid_for || !offerRetry({.cause = "an error in its answer"})) {
    relayEnd(ends_in_error);
  }
}

void DirectAttempt::relayEnd(bool ends_in_error) {
  if (is_suspended_) {
    ending_ = [this, ends_in_error] { relayEnd(ends_in_error); };
    return;
  }
  if (!commit()) {
    return;
  }
  const router::Reply& reply = relay_.reply();
  if (relay_.isStream()) {
    call_.owner.onAttemptLastEvent();
    relay_.write(ends_in_error ? "" : relay_.events().unfinished());
    if (reply.is_error && relay_.events().unfinished().empty()) {
      relay_.write(stream_errors_.end(relay_.eventsRelayed()));
    }
  } else if (relay_.isDiverted()) {
    call_.owner.onAttemptLastEvent();
    relay_.sendAsErrorEvent();
  }
  const bool has_failed = !relay_.head().succeeded() || reply.is_error || relay_.isDiverted();
  call_.owner.onAttemptRelayed(has_failed ? std::optional(error_.code) : std::nullopt);
}

void DirectAttempt::onFailure(const http::Failure& failure) {
  const bool has_last_word = relay_.hasSeenLastEvent() ||
                             (relay_.isStream() && relay_.events().unfinished().starts_with('{'));
  has_last_word ? onResponseEnd() : breakOff(errorOf(failure));
}

void DirectAttempt::onClientWritable() {
  if (!closed() && !is_suspended_) {
    exchange_->resume();
  }
}

} // namespace warmgate::gateway
