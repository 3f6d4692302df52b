#include "gateway/call/split_attempt.h"

#include <spdlog/spdlog.h>

#include "config/base/assertion.h"
#include "gateway/request/upstream_request.h"
#include "router/protocol/endpoint_error.h"

namespace warmgate::gateway {

using journal::Code;
using router::Leg;

SplitAttempt::SplitAttempt(const Context& call, std::shared_ptr<const ClientRequest> request,
                           router::Decision decision)
    : Attempt(call, decision.generation), request_(std::move(request)), api_(request_->parsed.api),
      decision_(std::move(decision)), id_(call.record.beginAttempt()),
      upstream_(call.worker.upstream(call.record.host())) {
  call.record.beginPrefill(ensured(decision_.decoder));
  const Leg leg = Leg::first(api_, upstream_->settings, decision_.rewrite.engine,
                             call.worker.services().hasher.of(id_).low);
  http::Request outgoing =
      attemptRequest(*request_, *upstream_, decision_.rewrite, id_, &leg, call.worker.helper());
  call.record.propagateTrace(outgoing.headers, call.record.host());
  prefill_.emplace(upstream_->pool, std::move(outgoing),
                   [this](auto response) { onPrefillEnded(std::move(response)); });
  if (leg.kind == Leg::Kind::Bootstrap) {
    beginDecode(leg);
  }
}

void SplitAttempt::beginDecode(const Leg& leg) {
  call_.record.beginDecode();
  const auto on_failure = [this](router::UpstreamError error) {
    error.at_decoder = true;
    onLegFailed(error);
  };
  decode_.emplace(call_, *request_, decision_, call_.record.decoder(), id_,
                  DirectAttempt::DecodeLeg{&leg, on_failure});
  request_.reset();
}

router::UpstreamError SplitAttempt::errorFor(Code code) const {
  router::UpstreamError error = decode_ ? decode_->errorFor(code) : router::UpstreamError{code};
  error.at_decoder = true;
  return error_.value_or(error);
}

void SplitAttempt::onClientWritable() {
  if (decode_) {
    decode_->onClientWritable();
  }
}

void SplitAttempt::giveUp(router::EndpointId lost) {
  const bool at_decoder = lost == decision_.decoder;
  if (isUnseen()) {
    router::UpstreamError error = errorOfLoss();
    error.at_decoder = at_decoder;
    call_.owner.onAttemptFails(std::move(error));
  }
}

void SplitAttempt::suspend() {
  is_suspended_ = true;
  if (decode_) {
    decode_->suspend();
  }
}

void SplitAttempt::resume() {
  is_suspended_ = false;
  reportFailure();
  if (decode_) {
    decode_->resume();
  }
}

void SplitAttempt::close() {
  prefill_.reset();
  if (decode_) {
    decode_->close();
  }
}

void SplitAttempt::onPrefillEnded(Result<http::Response, http::Failure> response) {
  CallRecord& record = call_.record;
  record.endPrefill();
  router::Reply reply;
  router::Outcome outcome;
  if (response) {
    upstream_->status->noteHeard();
    reply = replyIn(api_, *response);
    outcome.reply = &reply;
  }
  if (!response || !response->head.succeeded() || reply.is_error) {
    outcome.error = response ? errorOf(response->head, response->body, upstream_->settings)
                             : errorOf(response.error());
    outcome.reason = outcome.error->code;
  }
  if (outcome.error && is_suspended_) {
    return; // The decoder has failed first.
  }
  if (outcome.error && decode_ && relay()->isCommitted() &&
      (!relay()->head().succeeded() || relay()->reply().is_error)) {
    return; // Both have refused it, and the client is being told by the decoder.
  }
  // If the decoder has begun to answer, the KV transfer worked, even if the prefill's reply failed.
  if (outcome.error && !(decode_ && relay()->reply().has_output)) {
    if (response) {
      prefill_error_ = std::move(*response);
    }
    onLegFailed(*outcome.error);
    return;
  }
  record.notePrefillUsage(reply.cost.usage);
  const Leg leg = decode_ ? Leg() : Leg::after(std::move(response->body));
  outcome.lacks_hand_off = !decode_ && leg.params.empty();
  call_.worker.services().router.with(&Router::prefilled, record.id(), generation(), outcome);
  if (decode_) {
    return;
  }
  if (outcome.lacks_hand_off && call_.worker.mayLog(Code::KvTransferFailed)) {
    spdlog::warn(
        "endpoint {} gave no kv_transfer_params, so {} computes the prompt of call {} again; "
        "check its --kv-transfer-config",
        record.endpoint(), record.endpoint(true), record.rid());
  }
  beginDecode(leg);
}

void SplitAttempt::onLegFailed(const router::UpstreamError& error) {
  error_ = error;
  const bool is_retried = isUnseen() && error.is_retriable && call_.owner.onAttemptFails(error);
  if (!is_retried && !is_suspended_) {
    reportFailure();
  }
}

void SplitAttempt::reportFailure() {
  const router::UpstreamError& error = ensured(error_);
  if (!isUnseen() || error.code != Code::UpstreamRejected) {
    call_.owner.onAttemptBroke(
        {error.code == Code::MemoryPressure ? error.code : Code::KvTransferFailed,
         fmt::format("the {} at endpoint {} failed: {}", error.at_decoder ? "decode" : "prefill",
                     call_.record.endpoint(error.at_decoder), error.cause)});
  } else if (!error.at_decoder) { // The decode leg relays its own.
    relayRefusal(ensured(prefill_error_));
  }
}

void SplitAttempt::relayRefusal(const http::Response& response) {
  http::Headers headers = headersToRelay(response.head.headers);
  const auto error = router::EndpointError::parse(response.head.status, response.body);
  call_.record.onResponseHead(response.head.headers);
  if (call_.record.responded()) {
    call_.owner.onAttemptLastEvent();
    call_.client.sendData(error.asEvents(api_, 0));
  } else {
    call_.record.respond(response.head.status, headers);
    const std::string body = error.asOverflow(api_).value_or(response.body);
    call_.client.sendHead(response.head.status, headers, body.size());
    call_.client.sendData(body);
  }
  call_.owner.onAttemptRelayed(Code::UpstreamRejected);
}

} // namespace warmgate::gateway
